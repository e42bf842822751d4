import cv2
import numpy as np

from tests.shared.support import assert_same, photo
from xpcv import transform


def test_pyramid_agrees_with_opencv(xp):
    expected = image = photo("camera")[:75, :101].astype(np.float32)
    levels = xp.run(transform.pyramid, image)
    assert len(levels) == 3
    for level in levels:
        assert_same(level, expected)
        expected = cv2.pyrDown(expected)
