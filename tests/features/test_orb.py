import cv2
import numpy as np

import xpcv
from tests.shared.support import photo


def test_points_match_across_a_turn_and_a_zoom(xp):
    image = photo("camera", 4)
    matrix = cv2.getRotationMatrix2D((64, 64), 40, 1.25)
    a, b = (
        xp.run(xpcv.features.orb, each, count=150)
        for each in (image, cv2.warpAffine(image, matrix, (128, 128)))
    )
    found = xp.run(xpcv.features.match, a, b)
    first, second = found.pairs.T
    errors = np.hypot(*(a.xy[first] @ matrix[:, :2].T + matrix[:, 2] - b.xy[second]).T)
    assert len(found) > 30 and np.mean(errors < 2) > 0.85
    assert np.array_equal(
        found.distances, np.unpackbits(a.descriptors[first] ^ b.descriptors[second], axis=1).sum(axis=1)
    )
