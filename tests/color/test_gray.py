import numpy as np
import pytest

from tests.shared.support import photo
from xpcv import color


def test_gray_is_bt601_and_ignores_alpha(xp):
    expected = photo() @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(xp.run(color.to_gray, photo(), dtype="float32"), expected, atol=1e-3)
    gray = xp.run(color.to_gray, np.dstack([photo(), photo()[..., 0]]))
    assert gray.dtype == np.uint8 and np.abs(gray - expected).max() < 0.501


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_gray_of_integers_is_the_same_to_the_last_bit_everywhere(xp, dtype):
    colors = np.random.default_rng(0).integers(np.iinfo(dtype).max + 1, size=(300, 400, 3)).astype(dtype)
    exact = (colors @ np.array([299, 587, 114])).astype(np.float32) * np.float32(0.001)
    np.testing.assert_array_equal(xp.run(color.to_gray, colors, dtype="float32"), exact)
    np.testing.assert_array_equal(xp.run(color.to_gray, colors), exact.round())
