from pathlib import Path

import numpy as np
import pytest

from tests.learn.test_eigenfaces import NAMES
from tests.learn.test_svm import DIGITS, LABELS
from tests.shared.support import assert_same
from xpcv import learn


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


def test_a_missing_label_is_no_class():
    with pytest.raises(ValueError, match="labels"):
        learn.KNN().fit(DIGITS[:3], np.array(["a", np.nan, "b"], object))


ROWS = np.linspace(0, 1, 24 * 3).reshape(24, 3) ** np.array([1, 2, 3]) + np.tile(np.eye(4, 3), (6, 1))
TILES = [np.sin(np.indices((24, 24))[i % 2] * (0.5 + 0.02 * i)) for i in range(24)]
MODELS = {
    "KNN": (learn.KNN(3), ROWS),
    "PCA": (learn.PCA(2), ROWS),
    "LDA": (learn.LDA(), ROWS),
    "SVM": (learn.SVM(C=np.float64(2), kernel="intersection"), ROWS),
    "Eigenfaces": (learn.Eigenfaces(3), ROWS.reshape(24, 1, 3)),
    "Fisherfaces": (learn.Fisherfaces(), ROWS.reshape(24, 1, 3)),
    "BagOfWords": (learn.BagOfWords(2, sizes=[8]), TILES),
}


@pytest.mark.parametrize("name", MODELS)
def test_models_survive_saving_and_files_of_format_1_open(tmp_path, name):
    model, X = MODELS[name]
    model.fit(X, NAMES).save(tmp_path / "model.npz")
    if X is ROWS:
        assert model.n_features_in_ == X.shape[1] and not hasattr(type(model)(), "n_features_in_")
    method = "predict" if hasattr(model, "predict") else "transform"
    for path in (tmp_path / "model.npz", Path(__file__).parent / "data" / f"{name}.npz"):
        assert_same(getattr(type(model).load(path), method)(X), getattr(model, method)(X))
    fields = dict(np.load(tmp_path / "model.npz"))
    for damaged in (field for field in fields if field.endswith("_")):
        np.savez(tmp_path / "bad.npz", **fields | {damaged: fields[damaged][None]})
        with pytest.raises(ValueError, match="damaged"):
            type(model).load(tmp_path / "bad.npz")
