import numpy as np
import pytest
from scipy import ndimage

from tests.register.scenes import view_of
from tests.shared.support import photo
from xpcv import register
from xpcv.geometry import Affine


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.only("numpy", "strict", "cupy")
def test_views_72_degrees_apart_align(xp, swapped):
    scene = ndimage.gaussian_filter(photo("gravel", 2).astype(float), 1.2)[:200]
    truth, corners = Affine([[3.2, 0.1, 5], [0.3, 1, 5], [0, 0, 1]]), np.array([(5, 5), (60, 5), (60, 150)])
    pair = view_of(scene, truth, (170, 72)), scene
    found = xp.run(register.align, *(pair[::-1] if swapped else pair), method="keypoints")
    back = found.model if swapped else found.model.inverse
    np.testing.assert_allclose(back(truth(corners)), corners, atol=0.5)
    assert np.abs(found.model(found.source) - found.destination)[found.inliers].mean() < 1
