"""Classifying by the nearest neighbours."""

import dataclasses
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, dtype_name, like, namespace
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.backend.primitives import chunks, gather, sum_by_index
from xpcv.cluster._nearest import nearest
from xpcv.learn._estimator import Classifier, as_samples, beside


def vote(queries: Array, samples: Array, indices: Array, classes: int, k: int) -> Array:
    """The commonest class index among each query's `k` nearest samples. The nearest member breaks a tie."""
    xp = namespace(queries)
    winners = [xp.zeros(0, dtype=xp.int64, device=device(queries))]
    for rows in chunks(queries.shape[0], k + classes):
        votes = gather(
            like(indices, queries, xp.int64), nearest(queries[rows, :], beside(samples, queries), k)[0]
        )
        bins = votes + classes * xp.arange(votes.shape[0], device=device(votes))[:, None]
        tally = sum_by_index(xp.reshape(bins, (-1,)), classes * votes.shape[0])
        first_of_best = xp.argmax(gather(tally, bins), axis=1, keepdims=True)
        winners.append(xp.take_along_axis(votes, first_of_best, axis=1)[:, 0])
    return xp.concat(winners)


def check_indices(indices: Array, classes: int) -> None:
    xp = namespace(indices)
    if indices.dtype != xp.int64 or indices.shape[0] == 0 or xp.any((indices < 0) | (indices >= classes)):
        raise ValueError("it is damaged: its samples name classes that it lacks")


@dataclasses.dataclass(eq=False)
class KNN(Classifier):
    """Classify by the label that most of the nearest training samples have, by Euclidean distance.

    Parameters
    ----------
    k : int
        How many neighbours vote. The nearest breaks a tie.

    Examples
    --------
    >>> KNN(3).fit([[0], [1], [2], [9]], ["low", "low", "odd", "high"]).predict([[2.2]]).tolist()
    ['low']
    """

    k: int = 1

    STATE: ClassVar[dict[str, str]] = {"classes_": "C", "samples_": "ND", "indices_": "N"}

    @public
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Remember the samples and their labels.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.
        y : sequence of N numbers or strings
            The label of each sample.

        Returns
        -------
        self : the estimator
            Now trained.
        """
        X = as_samples(X)
        integer(self.k, "k", least=1, most=X.shape[0])
        self.classes_, self.indices_ = encode(y, X)
        self.samples_ = namespace(X).asarray(X, copy=True)
        return self

    def _check_state(self) -> None:
        check_indices(self.indices_, len(self.classes_))

    @public
    def predict(self, X: ArrayLike) -> Array:
        """Label each sample.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.

        Returns
        -------
        labels : array, shape (N,)
            Numbers are on the device of the input, and text on the host.
        """
        self._require_fit()
        X, k = (
            as_samples(X, self.samples_.shape[1]),
            integer(self.k, "k", least=1, most=self.samples_.shape[0]),
        )
        xp = namespace(X)
        # Large coordinates, as on a map, would lose their differences in float32.
        X = xp.astype(X, xp.float64, copy=False) if dtype_name(self.samples_.dtype) == "float64" else X
        return decode(self.classes_, vote(X, self.samples_, self.indices_, len(self.classes_), k))
