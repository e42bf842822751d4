import numpy as np
import pytest
from scipy import ndimage

from xpcv import transform, volume
from xpcv.geometry import Rigid

NOISE = np.random.default_rng(0).uniform(0, 255, (2, 7, 9, 12)).astype(np.float32)


def test_gaussian_is_round_in_space(xp):
    expected = ndimage.gaussian_filter(NOISE, (0, 0.75, 1.5, 3), mode="mirror")
    np.testing.assert_allclose(xp.run(volume.gaussian, NOISE, 1.5, spacing=(2, 1, 0.5)), expected, atol=1e-3)


@pytest.mark.parametrize("size", [(3, 3, 3), (2, 4, 3), (1, 3, 1)])
def test_median(xp, size):
    expected = ndimage.median_filter(NOISE.astype(np.uint8), (1, *size), mode="mirror")
    assert np.array_equal(xp.run(volume.median, NOISE.astype(np.uint8), size), expected)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.3, 0.1, 0.15)])
def test_morphology_by_a_ball(xp, spacing):
    radius, offsets = 3 * min(spacing), np.indices((7, 7, 7)) - 3
    ball = radius + 1e-9 >= np.linalg.norm(offsets.T * spacing, axis=-1).T
    for name in ("erosion", "dilation", "opening", "closing"):
        ours = getattr(volume, {"erosion": "erode", "dilation": "dilate"}.get(name, name))
        expected = getattr(ndimage, f"grey_{name}")(NOISE[0], footprint=ball, mode="nearest")
        assert np.array_equal(xp.run(ours, NOISE[0], radius, spacing=spacing), expected)


def test_resize_treats_all_axes_as_images_do(xp):
    flat = transform.resize(NOISE[0], (4, 20), channel_axis=None)
    expected = transform.resize(flat, (3, 4), channel_axis=-1)
    np.testing.assert_allclose(xp.run(volume.resize, NOISE[0], (3, 4, 20)), expected, atol=1e-3)


@pytest.mark.parametrize("order", [0, 1])
def test_warp(xp, order):
    motion = Rigid.from_parts(angle=(0.1, -0.2, 0.15), translation=(1.3, -0.4, 0.7))
    points = motion.inverse(np.indices(NOISE.shape[1:])[::-1].reshape(3, -1).T)[:, ::-1]
    expected = ndimage.map_coordinates(NOISE[1], points.T, order=order, mode="nearest")
    expected[(np.abs(points - np.array([3, 4, 5.5])) > (3.5, 4.5, 6)).any(axis=1)] = -1
    warped = xp.run(lambda v: volume.warp(v, motion, order=order, fill=-1), NOISE)
    np.testing.assert_allclose(warped[1].ravel(), expected, atol=1e-3)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0, 1), 2])
def test_a_wrong_spacing_is_named(spacing):
    with pytest.raises(ValueError, match="spacing"):
        volume.gaussian(NOISE, 1, spacing=spacing)


def test_a_warp_that_shrinks_averages_and_keeps_positions(xp):
    z, y, x = np.indices((16, 12, 24))
    smaller = np.diag([0.25, 1, 0.25, 1])
    found = xp.run(volume.warp, np.float32((x + z) % 2 + x + 2 * y), smaller, shape=(4, 12, 6))
    z, y, x = np.indices(found.shape)
    np.testing.assert_allclose(found[..., 2:-1], (0.5 + 4 * x + 2 * y)[..., 2:-1], atol=0.02)
