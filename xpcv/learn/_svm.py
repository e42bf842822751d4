"""Support vector machines."""

import dataclasses
from typing import ClassVar, Literal, Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import choice, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.backend.primitives import chunks
from xpcv.learn._estimator import Classifier, as_samples, beside
from xpcv.learn._svm_solver import train_linear

_MAX_KERNEL_SAMPLES = 16_000
_RELATIVE_COST = 10.0


@op("svm")
def intersections(a: Array, b: Array) -> Array:
    """(N, M) sums of the lesser of each row of `a` and each row of `b`, both float32."""
    xp = namespace(a, b)
    out = xp.empty((a.shape[0], b.shape[0]), dtype=a.dtype, device=device(a))
    for columns in chunks(b.shape[0], b.shape[1], 2**18):
        for rows in chunks(a.shape[0], (columns.stop - columns.start) * b.shape[1], 2**20):
            out[rows, columns] = xp.sum(xp.minimum(a[rows, None, :], b[None, columns, :]), axis=2)
    return out


def _as_histograms(X: Array) -> Array:
    xp = namespace(X)
    if xp.any(X < 0):
        raise ValueError("X must not be negative for the intersection kernel, which compares histograms")
    return xp.astype(X, xp.float32, copy=False)


@dataclasses.dataclass(eq=False, kw_only=True)
class SVM(Classifier):
    """A support vector machine with the squared hinge loss. Several classes train one against the rest.

    Parameters
    ----------
    C : float, optional
        The cost of violating the margin. The default, 10 over the samples' mean squared distance from their
        centre, makes the result independent of their units.
    kernel : {"linear", "intersection"}
        "linear", or "intersection" for histograms (Barla, Odone and Verri, 2003), which takes at most 16,000
        samples.

    Examples
    --------
    >>> model = SVM().fit([[0, 0], [0, 1], [4, 0], [4, 1]], ["left", "left", "right", "right"])
    >>> model.predict([[3, 9]]).tolist()
    ['right']
    """

    C: float | None = None
    kernel: Literal["linear", "intersection"] = "linear"

    STATE: ClassVar[dict[str, str]] = {"classes_": "C", "weights_": "WK", "bias_": "K", "support_": "SD"}

    @public
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the classifier.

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
        xp, place = namespace(X), device(X)
        cost = None if self.C is None else number(self.C, "C", above=0)
        classes, indices = encode(y, X)
        if len(classes) < 2:
            raise ValueError(f"labels must hold at least two classes, got only {classes.tolist()}")
        targets = xp.arange(len(classes) == 2, len(classes), dtype=indices.dtype, device=place)
        signs = 2 * xp.astype(indices[:, None] == targets, X.dtype) - 1
        features, support = X, X[:0, :]
        if choice(self.kernel, "kernel", ("linear", "intersection")) == "intersection":
            if X.shape[0] > _MAX_KERNEL_SAMPLES:
                raise ValueError(
                    f"the intersection kernel takes at most {_MAX_KERNEL_SAMPLES:,} samples, got "
                    f"{X.shape[0]:,}; use the linear kernel on the square roots of the histograms"
                )
            # The rows of the Gram matrix's Cholesky factor are coordinates in the kernel's own space.
            support = xp.asarray(_as_histograms(X), copy=True)
            gram = xp.astype(intersections(support, support), xp.float64)
            gram += xp.eye(X.shape[0], dtype=xp.float64, device=place) * (1e-4 * xp.max(gram) + 1e-30)
            features = xp.linalg.cholesky(gram)
        if cost is None:
            cost = _RELATIVE_COST / (
                float(xp.sum(xp.var(features[:: X.shape[0] // 16384 + 1, :], axis=0))) or 1.0
            )
        weights, self.bias_ = train_linear(features, signs, cost)
        self.weights_ = xp.linalg.solve(features.T, weights) if support.shape[0] else weights
        self.classes_, self.support_ = classes, xp.asarray(support, copy=True)
        return self

    def _check_state(self) -> None:
        rows, columns = self.support_.shape[0] or self.support_.shape[1], len(self.classes_)
        if self.weights_.shape != (rows, 1 if columns == 2 else columns):
            raise ValueError(f"it is damaged: weights_ has shape {self.weights_.shape}")

    @public
    def decision_function(self, X: ArrayLike) -> Array:
        """Score each sample for each class.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.

        Returns
        -------
        scores : array, shape (N, classes)
            Two classes give (N,), positive for the second.
        """
        self._require_fit()
        X = as_samples(X, self.support_.shape[1])
        xp = namespace(X)
        if self.support_.shape[0] and X.shape[0]:
            X = _as_histograms(X)
            support, weights = beside(self.support_, X), beside(self.weights_, X)
            scores = xp.concat(
                [
                    intersections(X[rows, :], support) @ weights
                    for rows in chunks(X.shape[0], support.shape[0])
                ]
            )
        else:
            X = xp.reshape(X, (X.shape[0], self.weights_.shape[0]))
            scores = X @ beside(self.weights_, X)
        scores = scores + beside(self.bias_, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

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
        scores = self.decision_function(X)
        xp = namespace(scores)
        return decode(
            self.classes_, xp.astype(scores > 0, xp.int64) if scores.ndim == 1 else xp.argmax(scores, axis=1)
        )
