import numpy as np
import pytest
import skimage.color

from tests.shared.support import photo
from xpcv import color
from xpcv.color._contrast import measure_contrast


@pytest.mark.parametrize(("space", "tolerance"), [("hsv", 1e-5), ("xyz", 3e-4), ("lab", 0.02), ("luv", 0.03)])
def test_spaces_agree_with_scikit_image_and_invert(xp, space, tolerance):
    converted = xp.run(color.convert, photo(), "rgb", space)
    np.testing.assert_allclose(converted, getattr(skimage.color, f"rgb2{space}")(photo()), atol=tolerance)
    np.testing.assert_allclose(
        xp.run(color.convert, converted, space, "rgb", value_range=(0, 255)), photo(), atol=0.02
    )


def test_floats_beyond_the_unit_range_need_a_range(xp):
    pixel = np.array([[[200, 100, 50]]], np.float32)
    with pytest.raises(ValueError, match="value_range"):
        xp.run(color.convert, pixel, "rgb", "lab")
    assert xp.run(color.convert, pixel, "rgb", "lab", value_range=(0, 255))[0, 0, 0] == pytest.approx(
        53.6, abs=0.05
    )


def test_dark_ramp_survives_lab(xp):
    ramp = np.linspace(0, 0.01, 50, dtype=np.float32)[None, :]
    back = xp.run(color.convert, xp.run(color.convert, ramp, "rgb", "lab"), "lab", "rgb")
    np.testing.assert_allclose(back, np.stack([ramp] * 3, axis=2), atol=1e-6)


def test_gray_is_bt601_and_ignores_alpha(xp):
    expected = photo() @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(xp.run(color.to_gray, photo(), dtype="float32"), expected, atol=1e-3)
    gray = xp.run(color.to_gray, np.dstack([photo(), photo()[..., 0]]))
    assert gray.dtype == np.uint8 and np.abs(gray - expected).max() < 0.501


def test_histograms_agree_with_numpy(xp):
    image = photo()[:20, :30]
    np.testing.assert_array_equal(
        xp.run(color.histogram, image)[1], np.bincount(image[..., 1].ravel(), minlength=256)
    )
    values = np.random.default_rng(0).normal(size=(20, 30))
    np.testing.assert_array_equal(xp.run(color.histogram, values, bins=7), np.histogram(values, 7)[0])
    values[3, 4] = np.nan
    parts = {"row": (3, values[3]), "column": (4, values[:, 4]), (8, 16): ((2, 1), values[16:, 16:])}
    for per, (index, part) in parts.items():
        counts = xp.run(color.histogram, values, bins=5, value_range=(-1, 1), per=per)
        np.testing.assert_array_equal(counts[index], np.histogram(part, 5, (-1, 1))[0])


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


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_gray_of_integers_is_the_same_to_the_last_bit_everywhere(xp, dtype):
    colors = np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=(300, 400, 3)).astype(dtype)
    exact = (colors @ np.array([299, 587, 114])).astype(np.float32) * np.float32(0.001)
    np.testing.assert_array_equal(xp.run(color.to_gray, colors, dtype="float32"), exact)
    np.testing.assert_array_equal(xp.run(color.to_gray, colors), exact.round())
