"""Linear subspaces: principal components and Fisher's discriminants."""

import dataclasses
from typing import Any, ClassVar, Self

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import integer, number
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.backend.primitives import chunks, sum_by_index
from xpcv.learn._estimator import Classifier, Transformer, as_samples, beside

_LARGEST_EIGENPROBLEM = 16_000


def _signed(rows: Array) -> Array:
    """Make each row's largest element positive, since solvers choose signs freely."""
    xp = namespace(rows)
    largest = xp.take_along_axis(rows, xp.argmax(xp.abs(rows), axis=1, keepdims=True), axis=1)
    return xp.where(largest < 0, -rows, rows)


def principal_axes(X: Array, count: int | None) -> tuple[Array, Array, Array]:
    """The float64 mean, (K, D) axes and sums of squares of samples, from their smaller Gram matrix.

    No `count` means every axis along which they vary. Axes beyond those are zero.
    """
    xp = namespace(X)
    size, features = X.shape
    if min(X.shape) > _LARGEST_EIGENPROBLEM:
        raise ValueError(
            f"X must have at most {_LARGEST_EIGENPROBLEM:,} samples or features, got {X.shape}; use a subset"
        )
    mean = xp.sum(X, axis=0, dtype=xp.float64) / size
    if size >= features:
        parts = (X[rows, :] - mean for rows in chunks(size, features))
        gram = sum(part.T @ part for part in parts)
    else:
        centered = X - mean
        gram = centered @ centered.T
    values, vectors = xp.linalg.eigh(gram)
    values, axes = xp.flip(values), xp.flip(vectors, axis=1).T
    varies = values > 1e-12 * values[0]
    count = max(1, int(xp.count_nonzero(varies))) if count is None else count
    values, axes = xp.where(varies, values, 0.0)[:count], axes[:count, :]
    if size < features:
        axes = xp.where(values[:, None] > 0, (axes @ centered) / xp.sqrt(values)[:, None], 0.0)
    return mean, _signed(axes), values


def _count(components: Any, most: int, reason: str) -> int | None:
    if components is not None and integer(components, "components", least=1) > most:
        raise ValueError(f"components must be at most {most}, {reason}; got {components}")
    return None if components is None else int(components)


class _Projection(Transformer):
    mean_: Array
    components_: Array

    @public
    def transform(self, X: Any) -> Array:
        """The (N, components) coordinates of samples."""
        self._require_fit()
        X = as_samples(X, self.mean_.shape[0])
        return (X - beside(self.mean_, X)) @ beside(self.components_, X).T


@dataclasses.dataclass(eq=False)
class PCA(_Projection):
    """Principal component analysis, quick for both tall and wide data. By default it keeps every component.

    After `fit` it has `mean_`, `components_` (one in each row) and `explained_variance_`.

    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_.round(6).tolist()
    [[0.6, 0.8]]
    """

    components: int | None = None

    STATE: ClassVar[dict[str, str]] = {"mean_": "D", "components_": "KD", "explained_variance_": "K"}

    @public
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the axes of (N, D) samples."""
        X = as_samples(X)
        count = _count(self.components, min(X.shape), "the lesser of the samples and the features")
        self.mean_, self.components_, squares = principal_axes(X, count)
        self.explained_variance_ = squares / max(1, X.shape[0] - 1)
        return self

    @public
    def inverse_transform(self, X: Any) -> Array:
        """The samples that (N, components) coordinates stand for."""
        self._require_fit()
        X = as_samples(X, self.components_.shape[0])
        return X @ beside(self.components_, X) + beside(self.mean_, X)


def _shrinkage(residuals: Array, scatter: Array, features: int) -> float:
    """The weight of the identity that Ledoit and Wolf (2004) show to be best, for `features` dimensions."""
    xp, size = namespace(residuals), residuals.shape[0]
    squares = float(xp.sum(scatter * scatter))
    uncertainty = (float(xp.mean(xp.sum(residuals * residuals, axis=1) ** 2)) - squares) / size
    anisotropy = squares - float(xp.linalg.trace(scatter)) ** 2 / features
    return min(1.0, max(1e-6, uncertainty / anisotropy)) if anisotropy > 0 else 1.0


def discriminant_axes(
    X: Array, indices: Array, classes: int, components: Any, shrinkage: Any
) -> tuple[Array, Array, Array]:
    """The mean, the (K, D) axes in which classes have unit spread, and the class centres along them."""
    xp = namespace(X)
    if classes < 2:
        raise ValueError("labels must hold at least two classes")
    shrinkage = None if shrinkage is None else number(shrinkage, "shrinkage", least=0, most=1)
    mean, basis, squares = principal_axes(X, None)
    most = min(classes - 1, basis.shape[0])
    count = _count(components, most, "as there are no more classes or features to tell apart") or most
    points = (X - mean) @ basis.T
    sizes = xp.astype(sum_by_index(indices, classes), xp.float64)[:, None]
    centers = sum_by_index(indices, classes, points) / sizes
    residuals = points - xp.take(centers, indices, axis=0)
    within = residuals.T @ residuals / X.shape[0]

    # With fewer samples than features, some directions have no spread within classes merely by chance.
    weight = _shrinkage(residuals, within, basis.shape[0]) if shrinkage is None else shrinkage
    identity = xp.eye(basis.shape[0], dtype=xp.float64, device=device(X))
    floor = weight * xp.linalg.trace(within) / basis.shape[0] + 1e-12 * squares[0] / X.shape[0] + 1e-300
    values, vectors = xp.linalg.eigh((1 - weight) * within + floor * identity)
    whitening = vectors / xp.sqrt(xp.maximum(values, floor))
    between = xp.sqrt(sizes) * (centers @ whitening)
    directions = xp.flip(xp.linalg.eigh(between.T @ between)[1], axis=1)[:, :count]
    axes = _signed((whitening @ directions).T @ basis)
    return mean, axes, centers @ (basis @ axes.T)


@dataclasses.dataclass(eq=False)
class LDA(_Projection, Classifier):
    """Fisher's linear discriminants, regularised so that few samples do not make them collapse.

    Parameters
    ----------
    components
        At most, and by default, one fewer than the classes.
    shrinkage
        How far, from 0 to 1, the spread within classes is taken to be round, once each feature is scaled
        to unit variance. By default the data decides.

    >>> LDA().fit([[0, 0], [1, 9], [5, 1], [6, 8]], [0, 0, 1, 1]).predict([[4, 4]]).tolist()
    [1]
    """

    components: int | None = None
    _: dataclasses.KW_ONLY
    shrinkage: float | None = None

    STATE: ClassVar[dict[str, str]] = {
        "classes_": "C",
        "mean_": "D",
        "components_": "KD",
        "centers_": "CK",
        "priors_": "C",
    }

    @public
    def fit(self, X: Any, y: Any) -> Self:
        """Train on (N, D) samples and their N labels, numbers or text."""
        X = as_samples(X)
        classes, indices = encode(y, X)
        # Shrinking toward a round spread would drown the features that are measured in small units.
        xp = namespace(X)
        spread = xp.std(xp.astype(X, xp.float64), axis=0)
        spread = xp.where(
            spread > 1e-12 * xp.max(xp.abs(X), axis=0), spread, xp.maximum(xp.abs(X[0, :]), 1.0)
        )
        mean, axes, centers = discriminant_axes(
            X / spread, indices, len(classes), self.components, self.shrinkage
        )
        self.classes_, self.centers_ = classes, centers
        self.mean_, self.components_ = mean * spread, axes / spread
        self.priors_ = xp.astype(sum_by_index(indices, len(classes)), self.mean_.dtype) / X.shape[0]
        return self

    @public
    def predict(self, X: Any) -> Array:
        """The most probable label of each sample."""
        points = self.transform(X)
        xp, centers = namespace(points), beside(self.centers_, points)
        bias = xp.log(beside(self.priors_, points)) - xp.sum(centers * centers, axis=1) / 2
        return decode(self.classes_, xp.argmax(points @ centers.T + bias, axis=1))
