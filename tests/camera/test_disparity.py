import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import xpcv
from xpcv import camera


def texture(shape, seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), 1)


def test_a_square_before_a_wall_under_other_lighting(xp):
    wall, square = texture((40, 90)), texture((20, 24), 1)
    left, right, truth = wall[:, :80].copy(), wall[:, 3:83].copy(), np.full((40, 80), 3)
    left[10:30, 40:64], right[10:30, 29:53], truth[10:30, 40:64] = square, square, 11
    found = xp.run(camera.disparity, left, 50 * right**2 + 7, max_disparity=11)
    assert (np.abs(found.values - truth) < 0.5).mean() > 0.96
    hidden = np.s_[12:28, 33:38]
    assert found.valid[hidden].mean() < 0.2 and np.median(found.values[hidden]) == pytest.approx(3, abs=0.3)
    assert found.valid.mean() > 0.85


@pytest.mark.parametrize("shift", [5, 5.25, 5.5, 5.75])
def test_fractions_of_a_pixel(shift):
    left = texture((60, 120))
    found = camera.disparity(left, ndimage.shift(left, (0, -shift), mode="mirror"))
    assert np.abs(found.values - shift)[:, 10:-10].mean() < 0.1


def test_a_real_scene():
    left, right, truth = skimage.data.stereo_motorcycle()
    errors = np.abs(camera.disparity(left, right, max_disparity=64).values - truth)[np.isfinite(truth)]
    assert (errors > 2).mean() < 0.09 and np.median(errors) < 0.25


def test_missing_pixels_and_unequal_sizes():
    left = texture((40, 80))
    left[20, 40] = np.nan
    found = camera.disparity(left, np.roll(left, -2, 1))
    assert np.isnan(found.values).sum() == 1 and not found.valid[20, 40]
    with pytest.raises(ValueError, match="one size"):
        camera.disparity(left, left[1:])


def test_a_blank_pair_has_no_valid_match(xp):
    assert not xp.run(camera.disparity, np.ones((20, 40)), np.ones((20, 40)), max_disparity=7).valid.any()


@pytest.mark.parametrize(("shift", "max_disparity"), [(16, 15), (17, 15), (40, 15), (90, None)])
def test_a_disparity_out_of_range_is_not_valid(shift, max_disparity):
    scene = skimage.data.camera()[150:350]
    found = camera.disparity(scene[:, :300], scene[:, shift : shift + 300], max_disparity=max_disparity)
    assert found.valid.mean() < 0.005


def test_the_largest_disparity_is_in_range(xp):
    scene = skimage.data.camera()[180:220, 200:]
    found = xp.run(camera.disparity, scene[:, :100], scene[:, 15:115], max_disparity=15)
    assert found.valid[:, 20:].mean() > 0.95 and (found.values[found.valid] == 15).mean() > 0.99


def test_only_the_near_part_of_a_real_scene_is_out_of_range():
    left, right, truth = skimage.data.stereo_motorcycle()
    valid = camera.disparity(left, right, max_disparity=31).valid
    assert valid[np.isfinite(truth) & (truth > 33)].mean() < 0.005 and valid[truth < 30].mean() > 0.7


def test_noise_leaves_most_right_values_valid(data):
    rng, folder = np.random.default_rng(0), data / "stereo" / "cones"
    left, right, truth = (xpcv.io.read(folder / f"{name}.png") for name in ("left", "right", "disp_x16"))
    noisy = (xpcv.color.to_gray(image) + rng.normal(0, 6, truth.shape) for image in (left, right))
    found = camera.disparity(*noisy, max_disparity=63)
    right, valid = (np.abs(found.values - truth / 16) <= 2)[truth > 0], found.valid[truth > 0]
    assert valid[right].mean() > 0.75 and right[valid].mean() > 0.95


def test_confidence_falls_with_noise_and_is_a_half_where_validity_ends(xp):
    scene, rng = texture((40, 70)), np.random.default_rng(1)
    clean, noisy = (
        xp.run(
            camera.disparity, scene[:, :64] + rng.normal(0, noise, (40, 64)), scene[:, 3:67], max_disparity=7
        )
        for noise in (0, 0.15)
    )
    assert clean.confidence.mean() > 0.9 > 0.7 > noisy.confidence.mean() and clean.confidence.max() == 1
    assert noisy.confidence.dtype == np.float32 and np.array_equal(noisy.valid, noisy.confidence > 0.5)
