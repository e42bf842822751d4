import tracemalloc

import numpy as np
import pytest
import skimage.feature
from scipy import ndimage

from tests.shared.support import photo, share_within_a_pixel
from xpcv import color, edges, filters
from xpcv.edges._thin import on_ridge


@pytest.mark.parametrize(("name", "sigma"), [("camera", 1), ("coins", 2), ("brick", 1.4)])
def test_agrees_with_scikit_image(xp, name, sigma):
    image = photo(name, 4 if xp.is_slow else 1).astype(np.float32)
    ours = xp.run(edges.canny, image, sigma=sigma, low=2, high=5)
    theirs = skimage.feature.canny(image, sigma, 16, 40, mode="mirror")
    ours[[0, -1], :] = ours[:, [0, -1]] = False  # scikit-image clears its border
    assert share_within_a_pixel(ours, theirs) > 0.99 and share_within_a_pixel(theirs, ours) > 0.99


def test_equals_its_public_stages(xp):
    image = photo("camera")
    low, high = xp.run(edges.auto_thresholds, image)
    slope = xp.run(filters.gradient, image, scheme="sobel")
    staged = xp.run(edges.hysteresis, xp.run(edges.thin, slope.magnitude, slope.direction), low, high)
    assert staged.sum() > 500 and (staged != xp.run(edges.canny, image)).sum() <= 2


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "uint16", "int32", "int64", "float32", "float64"])
def test_a_step_has_one_edge_pixel_per_row(xp, dtype):
    step = np.tile(np.arange(40) >= 17, (9, 1)).astype(dtype)
    assert np.nonzero(xp.run(edges.canny, step))[1].tolist() == [16] * 9
    assert np.nonzero(xp.run(edges.canny, step.T))[0].tolist() == [16] * 9


@pytest.mark.parametrize("detector", [edges.canny, edges.sobel])
def test_flat_images_and_noise_have_no_edges(xp, detector):
    noise = np.random.default_rng(0).normal(100, 5, (96, 96)).astype(np.float32)
    assert xp.run(detector, noise).mean() < 0.002
    for flat in (np.zeros((20, 20), np.uint8), np.full((20, 20, 3), 0.7, np.float32)):
        assert (
            not xp.run(detector, flat).any() and not xp.run(detector, flat, mask=np.tri(20, dtype=bool)).any()
        )


def test_a_hot_pixel_or_an_offset_changes_nothing_else(xp):
    image = photo("camera")
    expected = xp.run(edges.canny, image)
    hot = image.astype(np.uint16) * 16
    hot[5, 120] = 65535
    assert (xp.run(edges.canny, hot) != expected)[12:].sum() <= 4
    assert (xp.run(edges.canny, image + 1e10) != expected).sum() <= 4


def test_transparent_and_masked_pixels_make_no_edges(xp):
    image = np.dstack([photo(), np.tile(255 * (np.arange(128) < 64), (128, 1)).astype(np.uint8)])
    found = xp.run(edges.canny, image)
    assert not found[:, 62:].any() and found[:, :62].sum() > 300
    np.testing.assert_array_equal(
        xp.run(edges.canny, photo() * (image[..., 3:] > 0), mask=image[..., 3] > 0), found
    )


def test_nan_costs_only_its_surroundings(xp):
    image = photo("camera").astype(np.float32)
    expected = xp.run(edges.canny, image)
    image[10, 110] = np.nan
    assert (xp.run(edges.canny, image) != expected).sum() <= 4


def test_a_fading_edge_is_kept_whole(xp):
    image = np.zeros((12, 1100), np.float32)
    image[6:] = np.geomspace(100, 10, 1100)
    assert xp.run(edges.canny, image, low=1, high=30).any(axis=0).all()


def test_swapped_thresholds_are_refused():
    with pytest.raises(ValueError, match="low must not exceed high"):
        edges.canny(photo(), low=9, high=3)


def test_memory_is_at_most_twelve_bytes_a_pixel():
    image = np.tile(photo(step=1), (2, 2, 1))
    edges.canny(image)
    tracemalloc.start()
    edges.canny(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 12 * 1024 * 1024


def test_the_stages_do_not_show_their_bands():
    rng = np.random.default_rng(0)
    strength, direction = rng.random((2, 300, 1000), np.float32) * 7
    ridge = on_ridge(strength[None], np.cos(direction)[None], np.sin(direction)[None])[0]
    np.testing.assert_array_equal(edges.thin(strength, direction), strength * ridge)
    labels = ndimage.label(strength >= 4.5, np.ones((3, 3)))[0]
    np.testing.assert_array_equal(
        edges.hysteresis(strength, 4.5, 6.9), np.isin(labels, labels[strength >= 6.9])
    )


@pytest.mark.parametrize("fall", [0.5, 1, 2, 3, 5])
@pytest.mark.parametrize("turns", range(4))
def test_a_step_that_stops_fading_has_one_edge_pixel_in_every_row(xp, fall, turns):
    image = np.zeros((400, 40))
    image[:, 20:] = np.maximum(150 - fall * np.arange(400), 12)[:, None]
    found = np.rot90(xp.run(edges.canny, np.rot90(image, turns), low=1, high=30), -turns)
    assert found[:, 17:23].sum(axis=1).tolist() == [1] * 400


def test_a_clump_of_hot_pixels_costs_only_its_surroundings(xp):
    image = 4 * color.to_gray(photo("coffee", 2)).astype(np.uint16)
    expected = xp.run(edges.canny, image)
    image[100:103, 150:153] = 65535
    assert xp.run(edges.canny, image)[expected].mean() > 0.98
