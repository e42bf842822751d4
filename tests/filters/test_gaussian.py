import numpy as np
import pytest
from scipy import ndimage

from xpcv import filters

IMAGE = 100 * np.random.default_rng(0).random((23, 41), np.float32)
MODES = {
    "mirror": {"mode": "mirror"},
    "symmetric": {"mode": "reflect"},
    "nearest": {"mode": "nearest"},
    "wrap": {"mode": "wrap"},
    "constant": {"mode": "constant", "cval": 7},
    "mean": {"mode": "constant", "cval": IMAGE.mean(dtype=float)},
}
borders = pytest.mark.parametrize("border", MODES)


def assert_close(got, expected, tolerance=1e-5):
    np.testing.assert_allclose(got, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


@borders
def test_smoothing_agrees_with_scipy(xp, border):
    options, mode = {"border": border, "fill": 7}, MODES[border]
    for sigma in (0.7, 2, (9, 0)):
        assert_close(
            xp.run(filters.gaussian, IMAGE, sigma, **options), ndimage.gaussian_filter(IMAGE, sigma, **mode)
        )
    for size in (3, (4, 7)):
        assert_close(xp.run(filters.box, IMAGE, size, **options), ndimage.uniform_filter(IMAGE, size, **mode))
        assert_close(
            xp.run(filters.median, IMAGE, size, **options), ndimage.median_filter(IMAGE, size, **mode), 1e-7
        )
    detail = IMAGE - ndimage.gaussian_filter(IMAGE, 1.0, **mode)
    assert_close(xp.run(filters.sharpen, IMAGE, amount=2, **options), IMAGE + 2 * detail)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("int64", 100), ("int32", 2**30 + 1), ("int8", -100), ("uint16", 65535), ("bool", True)],
)
def test_blur_keeps_a_flat_image_and_its_dtype(xp, dtype, value):
    image = np.full((9, 12), value, dtype)
    np.testing.assert_array_equal(xp.run(filters.gaussian, image, 2), image, strict=True)


def test_red_stays_red_and_a_falling_step_is_negative(xp):
    red = np.tile(np.array([255, 0, 0], np.uint8), (9, 9, 1))
    np.testing.assert_array_equal(xp.run(filters.gaussian, red, 2), red, strict=True)
    assert xp.run(filters.sobel, np.repeat(np.array([[100, 100, 0, 0]], np.uint8), 5, axis=0)).x[2, 1] == -400


def test_nan_spoils_only_its_support(xp):
    image = np.ones((64, 64), np.float32)
    image[30, 30] = np.nan
    assert np.isnan(xp.run(filters.box, image, 7)).sum() == 49
    assert np.isnan(xp.run(filters.median, image, 3)).sum() == 9
    assert (
        np.isnan(xp.run(filters.convolve, image, np.random.default_rng(0).random((31, 31)))).sum() == 31 * 31
    )


@pytest.mark.parametrize("side", [1, 1023, 1025, 4097])
def test_long_sides(xp, side):
    strip = np.random.default_rng(side).random((2, side), np.float32)
    for image in (strip, strip.T):
        assert_close(xp.run(filters.gaussian, image, 1), ndimage.gaussian_filter(image, 1, mode="mirror"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1}, "sigma"),
        ({"sigma": np.nan}, "finite"),
        ({"sigma": 1e9}, "XPCV_MAX_WINDOW"),
        ({"sigma": 1, "border": "reflect"}, "'mirror'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        filters.gaussian(IMAGE, **options)
