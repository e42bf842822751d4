import numpy as np
import pytest

from xpcv import filters


def test_normalized_laplacian_peaks_at_the_blob_scale(xp):
    y, x = np.mgrid[-24:25, -24:25]
    blob = np.exp(-(x * x + y * y) / (2 * 3.0**2))
    at_center = [xp.run(filters.laplacian_of_gaussian, blob, s, normalized=True)[24, 24] for s in (2, 3, 4)]
    assert np.argmin(at_center) == 1 and at_center[1] == pytest.approx(-0.5, abs=0.002)
