import numpy as np
import pytest

import xpcv
from tests.learn.test_svm import DIGITS, fitted
from xpcv import learn


@pytest.mark.parametrize("size", [20, 400], ids=["wide", "tall"])
def test_pca_agrees_with_the_singular_values(xp, size):
    X = DIGITS[:size] + 1e6
    _, singular, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    model = fitted(xp, learn.PCA(5), X)
    components, variances = xpcv.backend.to_numpy((model.components_, model.explained_variance_))
    np.testing.assert_allclose(np.abs(components @ axes[:5].T), np.eye(5), atol=1e-7)
    np.testing.assert_allclose(variances, singular[:5] ** 2 / (size - 1))
    whole = fitted(xp, learn.PCA(), X)
    np.testing.assert_allclose(
        xp.run(whole.inverse_transform, xp.run(whole.transform, X)), X, atol=1e-6, rtol=0
    )
