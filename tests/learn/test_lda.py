import numpy as np

from tests.learn.test_svm import DIGITS, LABELS, datasets, fitted
from xpcv import learn


def test_lda_agrees_with_scikit_learn_and_survives_few_samples(xp):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    X, y = datasets.load_iris(return_X_y=True)
    ours = xp.run(fitted(xp, learn.LDA(shrinkage=0), X, y).transform, X)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit_transform(X, y)
    np.testing.assert_allclose(np.abs(ours), np.abs(theirs - theirs.mean(axis=0)), atol=1e-6)
    plain = LinearDiscriminantAnalysis().fit(DIGITS[:60], LABELS[:60]).score(DIGITS[60:], LABELS[60:])
    assert fitted(xp, learn.LDA(), DIGITS[:60], LABELS[:60]).score(*xp.put((DIGITS[60:], LABELS[60:]))) > max(
        0.8, plain + 0.2
    )


def test_lda_ignores_the_units_of_features(xp):
    X, y = datasets.load_iris(return_X_y=True)
    mixed = np.c_[X * (1e4, 1, 1e-3, 1), np.full(150, 0.1)]
    assert fitted(xp, learn.LDA(), mixed, y).score(*xp.put((mixed, y))) > 0.96
