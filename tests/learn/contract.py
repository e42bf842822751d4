import numpy as np

from tests.shared.contracts import entry
from xpcv.learn import KNN


def samples():
    labels = np.arange(30) % 3
    return np.random.default_rng(0).random((30, 5)) + np.eye(3, 5)[labels], labels


def scores(make, X, y):
    return tuple(make(kernel=kernel).fit(X, y).decision_function(X) for kernel in ("linear", "intersection"))


entry("learn.SVM", scores, samples, images=False, tolerance=1e-3, budget=(66, 12))
entry("learn.PCA", lambda make, X, y: make(2).fit_transform(X), samples, images=False, budget=(10, 3))
entry(
    "learn.LDA",
    lambda make, X, y: (make().fit_transform(X, y), make().fit(X, y).predict(X)),
    samples,
    images=False,
    budget=(33, 9),
)


def pictures():
    X, labels = samples()
    return np.stack([X, X**2], axis=1), labels


def histograms(make, image):
    return make(3, sizes=[16]).fit_transform([image])


entry("learn.KNN", lambda make, X, y: make(3).fit(X, y).predict(X), samples, images=False, budget=(23, 4))
entry(
    "learn.Eigenfaces",
    lambda make, X, y: make(3).fit(X, y).reconstruct(X),
    pictures,
    images=False,
    budget=(18, 5),
)
entry(
    "learn.Fisherfaces",
    lambda make, X, y: make().fit(X, y).predict(X),
    pictures,
    images=False,
    budget=(20, 7),
)
entry("learn.BagOfWords", histograms, batches=False, unitless=True, tolerance=0.05, budget=(48, 4))
entry("learn.cross_validate", lambda f, X, y: f(KNN(), X, y), samples, images=False, budget=(1, 2))
