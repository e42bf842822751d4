import numpy as np
from scipy import ndimage

from xpcv import features


def test_a_template_is_found_at_any_angle(xp):
    key = np.zeros((14, 20))
    key[5:8, 2:18] = key[8:12, 14:17] = key[3:10, 2:6] = 1
    key, image = ndimage.gaussian_filter(key, 0.8), np.zeros((30, 84))
    truth = np.array([(14.3, 15, 0.6), (42, 14.5, -2.2), (69.6, 15.2, 3.0)])
    y, x = np.indices(image.shape)
    for gain, (cx, cy, angle) in enumerate(truth, 1):
        u, v = (
            (x - cx) * np.cos(angle) + (y - cy) * np.sin(angle),
            (y - cy) * np.cos(angle) - (x - cx) * np.sin(angle),
        )
        image += gain * ndimage.map_coordinates(key, [v + 6.5, u + 9.5])
    found = xp.run(features.match_rotated, image + 10, key, threshold=0.9)
    found = found[np.argsort(found.xy[:, 0])]
    np.testing.assert_allclose(found.xy, truth[:, :2], atol=0.4)
    np.testing.assert_allclose(found.angle, truth[:, 2], atol=0.08)
    assert len(xp.run(features.match_rotated, np.ones((30, 30)), key, count=3)) == 0
