import numpy as np
import pytest

import xpcv
from tests.shared.support import photo
from xpcv.color._contrast import block_rows, measure_contrast


def test_contrast_sees_a_small_object_and_noise_but_no_hot_pixel(xp):
    planes = np.zeros((2, 100, 100), np.float32)
    planes[0, 5:7, 5:7], planes[0, 50, 50] = 10, 1e9
    planes[1] = np.random.default_rng(0).normal(0, 3, (100, 100))
    low, high, _, noise = xp.run(lambda x: measure_contrast(x)[:4], planes)
    assert (low[0], high[0], noise[0]) == (0, 10, 0) and noise[1] == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize(
    ("side", "value", "clumps"), [(3, 65535, 1), (3, 9000, 5), (9, 65535, 1), (4, -50000, 2)]
)
def test_clumps_of_hot_or_dead_pixels_leave_the_contrast_alone(xp, side, value, clumps):
    planes = np.repeat(4 * photo("camera", 2)[None].astype(np.float32), 2, axis=0)
    for at in range(20, 20 + 30 * clumps, 30):
        planes[1, at : at + side, at : at + side] = value
    clean, spoilt = xp.run(lambda x: measure_contrast(x).span, planes)
    assert spoilt == pytest.approx(clean, rel=0.05)


def test_a_small_object_on_noisy_black_is_no_clump(xp):
    planes = np.abs(np.random.default_rng(0).normal(0, 2, (1, 200, 200))).astype(np.float32)
    planes[0, 50:53, 50:53] = 200
    assert xp.run(lambda x: measure_contrast(x).high, planes) == 200


@pytest.mark.parametrize(
    ("dtype", "shape"), [("uint8", (2, 9, 65)), ("uint8", (3, 4200)), ("uint16", (260, 257))]
)
def test_integers_give_what_their_floats_give(xp, dtype, shape):
    """A CPU reads them as they are."""
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    image[..., :30] //= 9
    np.testing.assert_allclose(
        *(block_rows(x.reshape(-1, *shape[-2:])) for x in (image, image.astype("f4"))), 1e-6
    )
    for function in (xpcv.regions.threshold, xpcv.edges.canny, xpcv.edges.sobel):
        found = (xp.run(function, x, channel_axis=None) for x in (image, image.astype("f4")))
        np.testing.assert_array_equal(*found)
