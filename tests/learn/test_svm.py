import numpy as np
import pytest

import xpcv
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


def test_estimators_work_in_scikit_learn_with_text_labels():
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline

    names = np.array([f"digit {label}" for label in LABELS], object)
    pipeline = make_pipeline(learn.PCA(20), learn.LDA(), learn.SVM())
    assert cross_val_score(pipeline, DIGITS, names, cv=2).min() > 0.85
    assert GridSearchCV(pipeline, {"pca__components": [9, 30]}, cv=2).fit(DIGITS, names).best_params_ == {
        "pca__components": 30
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learn.SVM().predict(DIGITS), "not trained"),
        (lambda: learn.SVM().fit(DIGITS, 0 * LABELS), "two classes"),
        (lambda: learn.SVM().fit(DIGITS, LABELS[1:]), "400 numbers"),
        (lambda: learn.SVM(kernel="intersection").fit(DIGITS - 1, LABELS), "negative"),
        (lambda: learn.PCA(2).fit(DIGITS * np.nan), "finite"),
        (lambda: learn.PCA(2).fit(DIGITS).transform(DIGITS[:, 1:]), "samples, 64"),
        (lambda: learn.LDA(10).fit(DIGITS, LABELS), "at most 9"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_lda_ignores_the_units_of_features(xp):
    X, y = datasets.load_iris(return_X_y=True)
    mixed = np.c_[X * (1e4, 1, 1e-3, 1), np.full(150, 0.1)]
    assert fitted(xp, learn.LDA(), mixed, y).score(*xp.put((mixed, y))) > 0.96


def test_a_missing_label_is_no_class():
    with pytest.raises(ValueError, match="labels"):
        learn.KNN().fit(DIGITS[:3], np.array(["a", np.nan, "b"], object))
