import numpy as np
import pytest
from scipy import ndimage

from tests.filters.test_gaussian import IMAGE, MODES, assert_close, borders
from xpcv import filters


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
