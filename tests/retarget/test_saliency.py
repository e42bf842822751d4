import numpy as np

from xpcv import retarget


def test_cropping_goes_to_what_stands_out(xp):
    image = np.random.default_rng(0).integers(90, 130, (60, 120, 3), np.uint8)
    image[30:44, 80:94] = (220, 60, 60)
    found = xp.run(retarget.saliency, image)
    assert found[32:42, 82:92].min() > 5 * found[:, :60].max() and found.max() == 1
    rows, columns = np.nonzero(xp.run(retarget.crop, image, (30, 40))[..., 0] == 220)
    assert len(rows) == 196 and abs(rows.mean() - 14.5) < 2 and abs(columns.mean() - 19.5) < 2
