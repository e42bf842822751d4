import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import assert_same
from xpcv import transform
from xpcv.geometry import Translation


@pytest.mark.parametrize(
    ("border", "mode"), [("mirror", "mirror"), ("symmetric", "reflect"), ("wrap", "grid-wrap")]
)
def test_remap_agrees_with_scipy(xp, border, mode):
    rng = np.random.default_rng(0)
    image, xy = rng.random((9, 12)).astype(np.float32), rng.uniform(-30, 30, (5, 19, 2)).astype(np.float32)
    expected = ndimage.map_coordinates(image, [xy[..., 1], xy[..., 0]], order=1, mode=mode)
    assert_same(xp.run(transform.remap, image, xy, border=border), expected)


def test_cubic_is_exact_on_a_parabola(xp):
    y, x = np.mgrid[:20, :30].astype(np.float32)
    moved = xp.run(transform.warp, x * x - x * y, Translation.from_parts(translation=(0.3, 0.6)), order=3)
    assert_same(moved[3:-3, 3:-3], ((x - 0.3) * (x - 0.3 - y + 0.6))[3:-3, 3:-3])
