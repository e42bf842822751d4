import numpy as np
from scipy import ndimage

from xpcv import edges


def test_hysteresis_is_exact(xp):
    strength = np.random.default_rng(0).random((60, 90))
    labels = ndimage.label(strength >= 0.6, np.ones((3, 3)))[0]
    expected = np.isin(labels, labels[strength >= 0.995])
    np.testing.assert_array_equal(xp.run(edges.hysteresis, strength, 0.6, 0.995), expected)
