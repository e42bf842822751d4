import itertools

import cv2
import numpy as np
import pytest
from scipy import ndimage

import xpcv
from tests.register.scenes import CORNERS, view_of
from tests.shared.support import photo
from xpcv import register
from xpcv.geometry import Affine, Rigid, Translation


def texture(seed, sigma=2, shape=(200, 400)):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)


@pytest.mark.parametrize("shift", [(3.3, 7.6), (70.25, 0.5)])
def test_a_shift_is_found_to_a_fraction_of_a_pixel_despite_gain_and_a_hot_pixel(xp, shift):
    scene = texture(0)
    moving, fixed = 3 * ndimage.shift(scene, (-shift[1], -shift[0]))[:100, :120] + 5, scene[:100, :120].copy()
    moving[50, 20] = fixed[50, 20] = 1000
    found = xp.run(register.phase_correlation, moving, fixed)
    np.testing.assert_allclose(found.model.translation, shift, atol=0.03)


def test_a_mask_hides_what_stands_still(xp):
    moving, fixed, mask = (
        texture(0)[5:105, 9:129].copy(),
        texture(0)[:100, :120].copy(),
        np.ones((100, 120), bool),
    )
    moving[:60], fixed[:60], mask[:60] = texture(1)[:60, :120], texture(1)[:60, :120], False
    assert np.abs(xp.run(register.phase_correlation, moving, fixed).model.translation).max() < 0.5
    found = xp.run(register.phase_correlation, moving, fixed, mask=mask)
    np.testing.assert_allclose(found.model.translation, (9, 5), atol=0.05)


def test_unrelated_blank_and_periodic_images_fail():
    images = [photo()[:96, :96, 0], texture(0)[:96, :96], texture(1, 8)[:96, :96], np.zeros((96, 96))]
    for seed in range(30):
        assert not register.phase_correlation(*(texture(seed + k, 15, (128, 128)) for k in (0, 99)))
    stripes = np.sin(np.arange(96) / 2) * np.ones((96, 1))
    lattice = stripes + stripes.T
    assert not register.phase_correlation(lattice[3:, 3:], lattice[:-3, :-3])
    for a, b in [*itertools.combinations(images, 2), (stripes, stripes), (images[3], images[3])]:
        assert not register.phase_correlation(a, b)
        assert not register.align(a, b, model=Rigid, method="intensity")


@pytest.mark.parametrize("model", [Rigid, Affine])
def test_intensities_align_a_turned_view(xp, model):
    scene, truth = texture(2, 3)[:110, :110], Rigid.from_parts(angle=2.0, center=(50, 50), translation=(4, 7))
    found = xp.run(register.align, view_of(scene, truth, (96, 96)), scene, model=model, method="intensity")
    np.testing.assert_allclose(found.model(CORNERS), truth(CORNERS), atol=0.1)


def test_align_turns_to_intensities_by_itself():
    scene = texture(3, 9)
    pair = scene[10:130, 15:135], scene[:120, :120]
    assert not register.align(*pair, model=Translation, method="keypoints")
    np.testing.assert_allclose(register.align(*pair, model=Translation).model.translation, (15, 10), atol=0.1)


def test_drift_leaves_the_first_frame_behind_and_bridges_a_black_one(xp):
    path = np.arange(9)[:, None] * (14.3, 2.6)
    frames = np.stack([ndimage.shift(texture(0), (-y, -x))[:80, :80] for x, y in path])
    frames[4] = 0
    found = xp.run(lambda stack: [each.translation for each in register.drift(stack)], frames)
    np.testing.assert_allclose(found, path[[0, 1, 2, 3, 3, 5, 6, 7, 8]], atol=0.05)
    assert register.drift(frames).bridged == [4]
    with pytest.raises(xpcv.FitError, match="no frame matches"):
        register.drift([texture(seed)[:80, :80] for seed in range(3)])


def dated(scene, second):
    frame = np.clip(60 + 100 * scene[:120, :160], 0, 255).astype(np.uint8)
    return cv2.putText(frame, f"12:30:{second:02}", (4, 112), 0, 0.6, 255, 2, 16)


def test_a_burnt_in_time_does_not_pin_the_drift(xp):
    path = np.array([(0, 0), (0.4, 0.2), (1.5, -1), (12, 7.5)])
    frames = np.stack(
        [dated(ndimage.shift(texture(0), (-y, -x), mode="wrap"), 7 * t) for t, (x, y) in enumerate(path)]
    )
    found = xp.run(lambda stack: [each.translation for each in register.drift(stack)], frames)
    np.testing.assert_allclose(found, path, atol=0.05)


def test_a_burnt_in_time_neither_pins_a_shift_nor_relates_two_scenes():
    found = register.phase_correlation(dated(texture(0)[9:, 30:], 1), dated(texture(0), 1))
    np.testing.assert_allclose(found.model.translation, (30, 9), atol=0.05)
    assert not register.phase_correlation(dated(texture(1), 1), dated(texture(0), 1))


def test_vignetting_does_not_pin_a_shift(xp):
    y, x = np.indices((100, 120))
    light, rng = np.exp(-((x - 60) ** 2 + (y - 50) ** 2) / 5e3), np.random.default_rng(0)
    views = np.stack([texture(0)[10:110, 15:135], texture(0)[:100, :120]])
    found = xp.run(register.phase_correlation, *(1.0 * rng.poisson((1e5 + 4e3 * views) * light)))
    np.testing.assert_allclose(found.model.translation, (15, 10), atol=0.2)
    assert not register.phase_correlation(*rng.poisson((1e4 + 30 * views) * light))


def test_drift_names_the_blank_frames_that_a_clip_starts_with():
    frames = [texture(0)[:60, x : x + 60] for x in (0, 3, 6)]
    for blanks in (1, 3):
        found = register.drift([np.zeros((60, 60))] * blanks + frames)
        assert found.bridged == list(range(blanks))
        np.testing.assert_allclose(found[-1].translation, (6, 0), atol=0.05)


@pytest.mark.parametrize(("period", "shift"), [(26, (36, 22)), (38, (-31, 27))])
def test_a_smooth_lattice_is_ambiguous_unless_something_marks_it(xp, period, shift):
    y, x = np.indices((260, 290)) * 2 * np.pi / period
    lattice = np.cos(x) + np.cos(x / 2 + 0.866 * y) + np.cos(x / 2 - 0.866 * y)

    def correlate(scene):
        moved = scene[50 + shift[1] :, 50 + shift[0] :][:160, :190]
        return xp.run(register.phase_correlation, moved, scene[50:210, 50:240])

    assert not correlate(lattice)
    found = correlate(lattice + 5 * texture(0, 3, lattice.shape))
    np.testing.assert_allclose(found.model.translation, shift, atol=0.1)


@pytest.mark.parametrize("seed", [0, 1])
def test_blotches_of_light_do_not_pin_the_drift(xp, seed):
    light, scene = texture(seed, 20, (160, 180)), texture(9, 2)
    light, scene = 1 + 0.1 * light / light.std(), scene / scene.std()
    views, rng = np.stack([scene[:160, :180], scene[4:164, 3:183]]), np.random.default_rng(0)
    found = xp.run(lambda x: register.drift(x)[1].translation, 1.0 * rng.poisson((1e4 + 150 * views) * light))
    np.testing.assert_allclose(found, (3, 4), atol=0.4)
