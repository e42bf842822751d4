import numpy as np
import pytest
from scipy import ndimage

from tests.filters.test_gaussian import IMAGE, MODES, assert_close, borders
from xpcv import filters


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


@pytest.mark.parametrize("sigma", [0, 0.3, 0.6, 3])
def test_gradient_is_per_pixel_and_points_uphill(xp, sigma):
    y, x = np.mgrid[:32, :32].astype(np.float32)
    slope = xp.run(filters.gradient, 3 * x + 4 * y, sigma=sigma)
    assert (slope.magnitude[16, 16], slope.direction[16, 16]) == pytest.approx(
        (5, np.arctan2(4, 3)), abs=1e-4
    )
    assert not xp.run(filters.gradient, np.full((9, 9), 0.7, np.float32), sigma=sigma).magnitude.any()
