import numpy as np
import pytest

from xpcv import features


def test_dense_sift(xp):
    stripes = np.zeros((36, 72))
    stripes[:, :32] = np.arange(32) // 4 % 2
    found = xp.run(features.dense_sift, stripes, step=10, size=16)
    assert len(found) == 3 * 6 and found.xy.mean(0).tolist() == [35.5, 17.5]
    by_direction = found.descriptors.reshape(3, 6, 16, 8)
    assert np.linalg.norm(by_direction[1, 0][:, ::4]) == pytest.approx(1, abs=1e-4)
    assert not by_direction[:, -1].any()
    assert xp.run(features.dense_sift, np.eye(8)).descriptors.shape == (0, 128)
