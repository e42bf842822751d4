"""Recognising aligned pictures, such as faces, in a learned subspace."""

import dataclasses
import math
from typing import Any, ClassVar, Self

from xpcv._typing import Array
from xpcv.backend.arrays import as_array, namespace
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.learn._estimator import Classifier, as_samples, beside
from xpcv.learn._knn import check_indices, vote
from xpcv.learn._pca import discriminant_axes, principal_axes


def _as_pictures(images: Any) -> Array:
    if isinstance(images, list | tuple) and images:
        pictures = [as_array(image, "images") for image in images]
        if len({picture.shape for picture in pictures}) > 1:
            raise ValueError("images must all have one shape; align them and use transform.resize")
        images = namespace(*pictures).stack(pictures)
    images = as_array(images, "images")
    if images.ndim < 2:
        raise ValueError(f"images must be (N, H, W) or (N, H, W, C), got shape {images.shape}")
    return images


def _as_rows(images: Array, features: int | None = None) -> Array:
    return as_samples(
        namespace(images).reshape(images, (images.shape[0], math.prod(images.shape[1:]))), features, "images"
    )


def _check_units(X: Array, mean: Array) -> None:
    """Pictures in other units than the training pictures would all be given one label."""
    xp = namespace(X)
    if X.shape[0] == 0 or not (xp.min(mean) >= 0 and xp.max(mean) > 0):  # centred data has no level
        return
    peak, trained = float(xp.max(xp.abs(X))), float(xp.max(mean))
    if 0 < peak < trained / 64 or xp.mean(X) > 12 * xp.mean(mean):
        raise ValueError(
            f"images must be in the units of the training pictures, whose mean reaches {trained:.3g}; "
            f"got values up to {peak:.3g}"
        )


class _Faces(Classifier):
    """The nearest training picture in a subspace, by angle, which discounts how strong the lighting is."""

    STATE: ClassVar[dict[str, str]] = {
        "classes_": "C", "shape_": "S", "mean_": "D", "components_": "KD", "gallery_": "NK", "indices_": "N",
    }  # fmt: skip

    _subspace: Any  # the mean and the axes of training rows

    @public
    def fit(self, images: Any, labels: Any) -> Self:
        """Train on N aligned pictures of one shape, and their labels, numbers or text."""
        images = _as_pictures(images)
        X = _as_rows(images)
        self.classes_, self.indices_ = encode(labels, X)
        self.mean_, self.components_ = self._subspace(X)
        self.shape_ = as_array(images.shape[1:], "shape")
        self.gallery_ = self._directions(X)
        return self

    def _check_state(self) -> None:
        check_indices(self.indices_, len(self.classes_))

    def _rows(self, images: Any) -> tuple[Array, tuple[int, ...]]:
        """Pictures, or a single one, as rows, and their leading axes."""
        self._require_fit()
        images, shape = _as_pictures(images), tuple(self.shape_.tolist())
        if tuple(images.shape[-len(shape) :]) != shape:
            raise ValueError(f"images must have the trained shape {shape}, got {images.shape}")
        rows = namespace(images).reshape(images, (-1, self.mean_.shape[0]))
        rows = _as_rows(rows, self.mean_.shape[0])
        _check_units(rows, beside(self.mean_, rows))
        return rows, images.shape[: -len(shape)]

    def _coordinates(self, X: Array) -> Array:
        return (X - beside(self.mean_, X)) @ beside(self.components_, X).T

    def _directions(self, X: Array) -> Array:
        xp, points = namespace(X), self._coordinates(X)
        if points.shape[1] < 3:  # so few axes have too few directions to tell pictures apart
            return points
        return points / xp.maximum(xp.linalg.vector_norm(points, axis=1, keepdims=True), 1e-30)

    @public
    def transform(self, images: Any) -> Array:
        """The (N, components) coordinates of pictures."""
        return self._coordinates(self._rows(images)[0])

    @public
    def predict(self, images: Any) -> Array:
        """The label of each picture."""
        points = self._directions(self._rows(images)[0])
        return decode(self.classes_, vote(points, self.gallery_, self.indices_, len(self.classes_), 1))


@dataclasses.dataclass(eq=False)
class Eigenfaces(_Faces):
    """Recognition by principal components (Turk and Pentland, 1991). By default it keeps up to 100.

    >>> import numpy
    >>> faces = numpy.stack([numpy.eye(8), numpy.tri(8), numpy.ones((8, 8))])
    >>> Eigenfaces().fit(faces, ["a", "b", "c"]).predict(faces[::-1] + 0.1).tolist()
    ['c', 'b', 'a']
    """

    components: int | None = None

    def _subspace(self, X: Array) -> tuple[Array, Array]:
        count = (
            None
            if self.components is None
            else integer(self.components, "components", least=1, most=min(X.shape))
        )
        mean, axes, _ = principal_axes(X, count)
        return mean, axes[: count or min(100, axes.shape[0]), :]

    @public
    def reconstruct(self, images: Any) -> Array:
        """The closest pictures that the components can make, as floats in the pictures' own units."""
        X, leading = self._rows(images)
        rebuilt = self._coordinates(X) @ beside(self.components_, X) + beside(self.mean_, X)
        return namespace(X).reshape(rebuilt, (*leading, *self.shape_.tolist()))


@dataclasses.dataclass(eq=False)
class Fisherfaces(_Faces):
    """Recognition by Fisher's discriminants (Belhumeur et al., 1997), regularised as `LDA` is."""

    components: int | None = None
    _: dataclasses.KW_ONLY
    shrinkage: float | None = None

    def _subspace(self, X: Array) -> tuple[Array, Array]:
        return discriminant_axes(X, self.indices_, len(self.classes_), self.components, self.shrinkage)[:2]
