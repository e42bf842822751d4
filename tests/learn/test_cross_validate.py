import numpy as np

from tests.learn.test_eigenfaces import RNG
from xpcv import learn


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
