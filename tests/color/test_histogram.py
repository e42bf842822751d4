import numpy as np

from tests.shared.support import photo
from xpcv import color


def test_histograms_agree_with_numpy(xp):
    image = photo()[:20, :30]
    np.testing.assert_array_equal(
        xp.run(color.histogram, image)[1], np.bincount(image[..., 1].ravel(), minlength=256)
    )
    values = np.random.default_rng(0).normal(size=(20, 30))
    np.testing.assert_array_equal(xp.run(color.histogram, values, bins=7), np.histogram(values, 7)[0])
    values[3, 4] = np.nan
    parts = {"row": (3, values[3]), "column": (4, values[:, 4]), (8, 16): ((2, 1), values[16:, 16:])}
    for per, (index, part) in parts.items():
        counts = xp.run(color.histogram, values, bins=5, value_range=(-1, 1), per=per)
        np.testing.assert_array_equal(counts[index], np.histogram(part, 5, (-1, 1))[0])
