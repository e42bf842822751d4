import numpy as np
import pytest
from scipy import ndimage

from xpcv import transform
from xpcv.geometry import Homography, Rigid


def test_rectify_recovers_a_page_and_its_proportions(xp):
    page = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 90)), 3).astype(np.float32)
    pose = Rigid.from_parts(angle=(0.6, -0.4, 0.2), center=(45, 30, 0), translation=(-45, -30, 200)).matrix
    view = Homography(np.array([[190, 0, 63.5], [0, 190, 47.5], [0, 0, 1]]) @ pose[:3, [0, 1, 3]])
    corners = view([(89.5, 59.5), (-0.5, -0.5), (-0.5, 59.5), (89.5, -0.5)])
    flat = xp.run(transform.rectify, transform.warp(page, view, shape=(96, 128)), corners)
    assert flat.shape[1] / flat.shape[0] == pytest.approx(1.5, rel=0.02)
    assert (
        np.corrcoef(transform.resize(flat, page.shape)[2:-2, 2:-2].flat, page[2:-2, 2:-2].flat)[0, 1] > 0.99
    )
    with pytest.raises(ValueError, match="convex"):
        transform.rectify(page, [(0, 0), (10, 0), (3, 3), (0, 10)])
