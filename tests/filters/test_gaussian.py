import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import photo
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


@borders
@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (2, 5), (4, 4), (31, 32)])
def test_convolution_agrees_with_scipy(xp, border, shape):
    rng = np.random.default_rng(1)
    for kernel in (rng.normal(size=shape), np.outer(rng.normal(size=shape[0]), rng.normal(size=shape[1]))):
        for name in ("convolve", "correlate"):
            expected = getattr(ndimage, name)(IMAGE.astype(float), kernel, **MODES[border])
            assert_close(
                xp.run(getattr(filters, name), IMAGE, kernel.tolist(), border=border, fill=7), expected
            )


@borders
def test_derivatives_agree_with_scipy(xp, border):
    options, mode = {"border": border, "fill": 7}, MODES[border]
    for scheme, taps in {"central": [-0.5, 0, 0.5], "forward": [0, -1, 1], "backward": [-1, 1, 0]}.items():
        for axis, direction in enumerate("yx"):
            got = xp.run(filters.derivative, IMAGE, direction, scheme=scheme, **options)
            assert_close(got, ndimage.correlate1d(IMAGE, taps, axis, **mode))
    sobel, kernel = xp.run(filters.sobel, IMAGE, **options), np.outer([1, 2, 1], [-1, 0, 1])
    assert_close(sobel.x, ndimage.correlate(IMAGE, kernel, **mode))
    assert_close(sobel.y, ndimage.correlate(IMAGE, kernel.T, **mode))
    assert_close(xp.run(filters.laplacian, IMAGE, **options), ndimage.laplace(IMAGE, **mode))
    narrow, wide = (ndimage.gaussian_filter(IMAGE, sigma, **mode) for sigma in (1, 2))
    assert_close(xp.run(filters.difference_of_gaussians, IMAGE, 1, 2, **options), narrow - wide)
    # SciPy leaves its Gaussian derivatives uncorrected for truncation, so that a constant has curvature.
    slope = xp.run(filters.gradient, IMAGE, sigma=1.0, **options)
    assert_close(slope.x, ndimage.gaussian_filter(IMAGE, 1.0, order=(0, 1), **mode), 1e-4)
    if "cval" not in mode:
        assert_close(
            xp.run(filters.laplacian_of_gaussian, IMAGE, 1.0, **options),
            ndimage.gaussian_laplace(IMAGE, 1.0, **mode),
            1e-3,
        )


@pytest.mark.parametrize(
    ("border", "mode"), [("mirror", "reflect"), ("symmetric", "symmetric"), ("wrap", "wrap")]
)
def test_padding_wider_than_the_image(xp, border, mode):
    image = np.arange(6, dtype=np.int16).reshape(2, 3)
    width = ((5, 0), (2, 9))
    np.testing.assert_array_equal(
        xp.run(filters.pad, image, width, border=border), np.pad(image, width, mode)
    )


@pytest.mark.parametrize("sigma", [0, 0.3, 0.6, 3])
def test_gradient_is_per_pixel_and_points_uphill(xp, sigma):
    y, x = np.mgrid[:32, :32].astype(np.float32)
    slope = xp.run(filters.gradient, 3 * x + 4 * y, sigma=sigma)
    assert (slope.magnitude[16, 16], slope.direction[16, 16]) == pytest.approx(
        (5, np.arctan2(4, 3)), abs=1e-4
    )
    assert not xp.run(filters.gradient, np.full((9, 9), 0.7, np.float32), sigma=sigma).magnitude.any()


def test_normalized_laplacian_peaks_at_the_blob_scale(xp):
    y, x = np.mgrid[-24:25, -24:25]
    blob = np.exp(-(x * x + y * y) / (2 * 3.0**2))
    at_center = [xp.run(filters.laplacian_of_gaussian, blob, s, normalized=True)[24, 24] for s in (2, 3, 4)]
    assert np.argmin(at_center) == 1 and at_center[1] == pytest.approx(-0.5, abs=0.002)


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


@pytest.mark.parametrize("size", [3, 5, 11])
@pytest.mark.parametrize("border", ["mirror", "wrap", "constant"])
def test_medians_of_a_photo_agree_with_scipy(size, border):
    image = photo()[:37, :45]
    expected = ndimage.median_filter(image, (size, size, 1), mode=border)
    np.testing.assert_array_equal(filters.median(image, size, border=border), expected)


def test_a_wide_box_keeps_nan_and_a_huge_value_in_their_windows(xp):
    image = np.ones((60, 70), np.float32)
    image[15, 20], image[45, 50] = np.nan, 1e30
    means = xp.run(filters.box, image, (9, 21))
    assert np.isnan(means).sum() == (means > 2).sum() == 9 * 21
    np.testing.assert_allclose(means[means < 2], 1, rtol=1e-6)
