"""Fisher's linear discriminant analysis."""

import dataclasses
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, namespace
from xpcv.backend.checks import number
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.backend.primitives import host_step_if_small, sum_by_index
from xpcv.learn._estimator import Classifier, as_samples, beside
from xpcv.learn._pca import Projection, checked_components, principal_axes, with_fixed_signs


def _shrinkage(residuals: Array, scatter: Array, features: int) -> float:
    """The weight of the identity that Ledoit and Wolf (2004) show to be best, for `features` dimensions."""
    xp, size = namespace(residuals), residuals.shape[0]
    squares = float(xp.sum(scatter * scatter))
    uncertainty = (float(xp.mean(xp.sum(residuals * residuals, axis=1) ** 2)) - squares) / size
    anisotropy = squares - float(xp.linalg.trace(scatter)) ** 2 / features
    return min(1.0, max(1e-6, uncertainty / anisotropy)) if anisotropy > 0 else 1.0


def discriminant_axes(
    X: Array, indices: Array, classes: int, components: int | None, shrinkage: float | None
) -> tuple[Array, Array, Array]:
    """The mean, the (K, D) axes in which classes have unit spread, and the class centres along them."""
    xp = namespace(X)
    if classes < 2:
        raise ValueError("labels must hold at least two classes")
    shrinkage = None if shrinkage is None else number(shrinkage, "shrinkage", least=0, most=1)
    mean, basis, squares = principal_axes(X, None)
    most = min(classes - 1, basis.shape[0])
    count = (
        checked_components(components, most, "as there are no more classes or features to tell apart") or most
    )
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
    axes = with_fixed_signs((whitening @ directions).T @ basis)
    return mean, axes, centers @ (basis @ axes.T)


@host_step_if_small
def _train(
    X: Array, indices: Array, classes: int, components: int | None, shrinkage: float | None
) -> tuple[Array, Array, Array, Array]:
    """The mean, the axes, and the classes' centres and priors."""
    # Shrinking toward a round spread would drown the features that are measured in small units.
    xp = namespace(X)
    spread = xp.std(xp.astype(X, xp.float64), axis=0)
    spread = xp.where(spread > 1e-12 * xp.max(xp.abs(X), axis=0), spread, xp.maximum(xp.abs(X[0, :]), 1.0))
    mean, axes, centers = discriminant_axes(X / spread, indices, classes, components, shrinkage)
    priors = xp.astype(sum_by_index(indices, classes), xp.float64) / X.shape[0]
    return mean * spread, axes / spread, centers, priors


@dataclasses.dataclass(eq=False)
class LDA(Projection, Classifier):
    """Fisher's linear discriminants, regularised so that few samples do not make them collapse.

    Parameters
    ----------
    components : int, optional
        At most, and by default, one fewer than the classes.
    shrinkage : float, optional
        How far, from 0 to 1, the spread within classes is taken to be round, once each feature is scaled to
        unit variance. By default the data decides.

    Examples
    --------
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
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the discriminants.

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
        classes, indices = encode(y, X)
        state = _train(X, indices, len(classes), self.components, self.shrinkage)
        self.classes_ = classes
        self.mean_, self.components_, self.centers_, self.priors_ = state
        return self

    @public
    def predict(self, X: ArrayLike) -> Array:
        """Give each sample its most probable label.

        Parameters
        ----------
        X : array, shape (N, D)
            One sample in each row.

        Returns
        -------
        labels : array, shape (N,)
            Numbers are on the device of the input, and text on the host.
        """
        points = self.transform(X)
        xp, centers = namespace(points), beside(self.centers_, points)
        bias = xp.log(beside(self.priors_, points)) - xp.sum(centers * centers, axis=1) / 2
        return decode(self.classes_, xp.argmax(points @ centers.T + bias, axis=1))
