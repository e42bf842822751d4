import numpy as np

from xpcv import filters


def test_a_wide_box_keeps_nan_and_a_huge_value_in_their_windows(xp):
    image = np.ones((60, 70), np.float32)
    image[15, 20], image[45, 50] = np.nan, 1e30
    means = xp.run(filters.box, image, (9, 21))
    assert np.isnan(means).sum() == (means > 2).sum() == 9 * 21
    np.testing.assert_allclose(means[means < 2], 1, rtol=1e-6)
