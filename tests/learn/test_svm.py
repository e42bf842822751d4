import numpy as np
import pytest

from xpcv import learn

datasets = pytest.importorskip("sklearn.datasets")
DIGITS, LABELS = (part[:400] for part in datasets.load_digits(return_X_y=True))


def fitted(xp, model, *data):
    return model.fit(*xp.put(data))


@pytest.mark.parametrize("classes", [2, 10])
def test_linear_svm_agrees_with_liblinear(xp, classes):
    from sklearn.svm import LinearSVC

    X, y = DIGITS - DIGITS.mean(axis=0), LABELS % classes
    # A large intercept_scaling frees liblinear's bias of its penalty, as ours is.
    expected = LinearSVC(C=0.002, dual=False, tol=1e-9, intercept_scaling=300).fit(X, y).decision_function(X)
    model = fitted(xp, learn.SVM(C=0.002), X.astype(np.float32), y)
    np.testing.assert_allclose(xp.run(model.decision_function, X), expected, atol=0.02)


def test_default_svm_ignores_units_and_offsets():
    first, second = (learn.SVM().fit(X, LABELS).decision_function(X) for X in (DIGITS, DIGITS * 1e-4 + 7))
    np.testing.assert_allclose(first, second, atol=0.05)


def test_intersection_kernel_is_linear_in_unary_counts(xp):
    counts, y = DIGITS[:90, 16:40] // 4, LABELS[:90] % 3
    unary = (counts[..., None] > np.arange(4)).reshape(90, -1)
    expected = learn.SVM(C=0.05).fit(unary[:60], y[:60]).decision_function(unary[60:])
    model = fitted(xp, learn.SVM(C=0.05, kernel="intersection"), counts[:60], y[:60])
    np.testing.assert_allclose(xp.run(model.decision_function, counts[60:]), expected, atol=0.01)
