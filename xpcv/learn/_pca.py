"""Principal component analysis."""

import dataclasses
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, host_step_if_small
from xpcv.learn._estimator import Transformer, as_samples, beside

_LARGEST_EIGENPROBLEM = 16_000


def with_fixed_signs(rows: Array) -> Array:
    """Make each row's largest element positive, since solvers choose signs freely."""
    xp = namespace(rows)
    largest = xp.take_along_axis(rows, xp.argmax(xp.abs(rows), axis=1, keepdims=True), axis=1)
    return xp.where(largest < 0, -rows, rows)


@host_step_if_small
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
    return mean, with_fixed_signs(axes), values


def checked_components(components: int | None, most: int, reason: str) -> int | None:
    if components is not None and integer(components, "components", least=1) > most:
        raise ValueError(f"components must be at most {most}, {reason}; got {components}")
    return None if components is None else int(components)


class Projection(Transformer):
    mean_: Array
    components_: Array

    @public
    def transform(self, X: ArrayLike) -> Array:
        """Project samples onto the components.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.

        Returns
        -------
        coordinates : array, shape (N, components)
            Measured from the training mean.
        """
        self._require_fit()
        X = as_samples(X, self.mean_.shape[0])
        return (X - beside(self.mean_, X)) @ beside(self.components_, X).T


@dataclasses.dataclass(eq=False)
class PCA(Projection):
    """Principal component analysis, quick for both tall and wide data.

    Parameters
    ----------
    components : int, optional
        How many axes to keep. By default all along which the samples vary.

    Attributes
    ----------
    mean_ : array, shape (D,)
        The mean of the training samples.
    components_ : array, shape (components, D)
        The axes, one in each row.
    explained_variance_ : array, shape (components,)
        The variance along each.

    Examples
    --------
    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).components_.round(6).tolist()
    [[0.6, 0.8]]
    """

    components: int | None = None

    STATE: ClassVar[dict[str, str]] = {"mean_": "D", "components_": "KD", "explained_variance_": "K"}

    @public
    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Find the principal axes.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.
        y : ignored
            For scikit-learn's pipelines.

        Returns
        -------
        self : the estimator
            Now trained.
        """
        X = as_samples(X)
        count = checked_components(
            self.components, min(X.shape), "the lesser of the samples and the features"
        )
        self.mean_, self.components_, squares = principal_axes(X, count)
        self.explained_variance_ = squares / max(1, X.shape[0] - 1)
        return self

    @public
    def inverse_transform(self, X: ArrayLike) -> Array:
        """Map coordinates back to samples.

        Parameters
        ----------
        X : array, shape (N, components)
            What `transform` gives.

        Returns
        -------
        samples : array, shape (N, D)
            The closest that the components can make.
        """
        self._require_fit()
        X = as_samples(X, self.components_.shape[0])
        return X @ beside(self.components_, X) + beside(self.mean_, X)
