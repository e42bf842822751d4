from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

import xpcv
from tests.shared.support import assert_same
from xpcv import learn

RNG = np.random.default_rng(0)
NAMES = np.array(["ann", "bo", "cy", "di"] * 6)
# Four smooth patterns, each under a strong ramp of light in a random direction.
_PEOPLE = ndimage.gaussian_filter(RNG.normal(size=(4, 12, 10)), (0, 1, 1))
_LIGHT = np.tensordot(RNG.normal(size=(24, 2)), np.indices((12, 10)) - 5, 1)
FACES = (np.tile(_PEOPLE, (6, 1, 1)) + 0.2 * _LIGHT + 0.02 * RNG.normal(size=(24, 12, 10))).astype(np.float32)


def stripes(kind, height, width):
    y, x = np.indices((height, width))
    upper = y < height // 2
    return np.sin(0.9 * np.where([upper, ~upper][kind], x, y) + RNG.random() * 6).astype(np.float32)


@pytest.mark.parametrize("k", [1, 4])
def test_knn_agrees_with_brute_force(xp, k):
    X, y, queries = RNG.random((60, 3)) + 5e6, RNG.integers(3, size=60) * 10, RNG.random((40, 3)) + 5e6
    votes = y[np.argsort(cdist(queries, X), axis=1)[:, :k]]
    expected = [max(row, key=list(row).count) for row in votes]
    assert xp.run(learn.KNN(k).fit(*xp.put((X, y))).predict, queries).tolist() == expected


def test_fisherfaces_ignore_the_lighting_that_eigenfaces_follow(xp):
    eigen, fisher = (
        model.fit(xp.put(FACES[:16]), NAMES[:16]) for model in (learn.Eigenfaces(), learn.Fisherfaces())
    )
    assert eigen.score(xp.put(FACES[16:]), NAMES[16:]) < 1 == fisher.score(xp.put(FACES[16:]), NAMES[16:])
    np.testing.assert_allclose(xp.run(eigen.reconstruct, FACES[3]), FACES[3], atol=1e-4)


def test_only_the_pyramid_sees_layout(xp):
    images = xp.put([stripes(i % 2, 48 + 2 * i, 40 + i) for i in range(4)])
    words = learn.BagOfWords(4, levels=2, sizes=[8]).fit(images)
    histograms = xpcv.backend.to_numpy(words.transform(images))
    assert histograms.shape == (4, 20) and histograms.sum(axis=1) == pytest.approx(1)
    flat, cells = (cdist(part, part, "cityblock") for part in (histograms[:, :4], histograms[:, 4:]))
    assert cells[0, 1] > 3 * cells[0, 2] and cells[0, 1] > 3 * flat[0, 1]


def test_folds_are_stratified_and_never_trained_on():
    seen = []

    class Spy(learn.KNN):
        def predict(self, X):
            seen.append(X[:, 0])
            return super().predict(X)

    labels = np.repeat([0, 1], [5, 45])
    assert learn.cross_validate(Spy(), np.arange(50.0)[:, None], labels).shape == (5,)
    assert [(fold < 5).sum() for fold in seen] == [1] * 5 and len(set(np.concatenate(seen))) == 50
    assert learn.cross_validate(learn.KNN(), RNG.random((200, 4)), np.arange(200) % 2).mean() < 0.7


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
    method = "predict" if hasattr(model, "predict") else "transform"
    for path in (tmp_path / "model.npz", Path(__file__).parent / "data" / f"{name}.npz"):
        assert_same(getattr(type(model).load(path), method)(X), getattr(model, method)(X))
    fields = dict(np.load(tmp_path / "model.npz"))
    for damaged in (field for field in fields if field.endswith("_")):
        np.savez(tmp_path / "bad.npz", **fields | {damaged: fields[damaged][None]})
        with pytest.raises(ValueError, match="damaged"):
            type(model).load(tmp_path / "bad.npz")


@pytest.mark.parametrize("factor", [1 / 255, 16])
def test_faces_in_other_units_are_refused(xp, factor):
    faces = 120 + 20 * FACES
    model = learn.Eigenfaces().fit(xp.put(faces), NAMES)
    model.predict(xp.put(faces / 20))  # only dark
    with pytest.raises(ValueError, match="units of the training faces"):
        model.predict(xp.put(faces * factor))


def test_one_colour_photo_is_no_list_of_its_rows():
    with pytest.raises(ValueError, match="list of images"):
        learn.BagOfWords(2).fit(np.zeros((40, 40, 3)))
