import cv2
import numpy as np

from tests.shared.support import photo
from xpcv import features


def test_hog_is_near_opencvs(xp):
    image = photo()[:64, 30:94]
    theirs = cv2.HOGDescriptor((64, 64), (16, 16), (8, 8), (8, 8), 9, 1, 1000).compute(image)
    theirs = theirs.reshape(7, 7, 2, 2, 9).transpose(1, 0, 3, 2, 4).reshape(7, 7, 36)
    ours = xp.run(features.hog, image)
    np.testing.assert_allclose(np.linalg.norm(ours, axis=2), 1, atol=1e-5)
    assert (ours * theirs).sum(2).mean() > 0.97  # in OpenCV a pixel counts only within its own block


def test_hog_bins_a_ramp_by_its_direction(xp):
    y, x = np.indices((50, 41))
    ramp = x * np.cos(np.radians(230)) + y * np.sin(np.radians(230))
    for options, expected in [({}, 2), ({"signed": True, "bins": 18}, 11)]:
        block = xp.run(features.hog, ramp, **options)[2, 1].reshape(4, -1)
        np.testing.assert_allclose(block[:, expected], 0.5, atol=1e-4)
    assert not xp.run(features.hog, 0 * x).any() and xp.run(features.hog, ramp[:9]).shape == (0, 4, 36)
