import numpy as np
import pytest
import skimage.color

from tests.shared.support import photo
from xpcv import color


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
