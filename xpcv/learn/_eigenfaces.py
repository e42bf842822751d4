"""Recognising aligned faces, such as faces, in a learned subspace."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, namespace, to_numpy
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import decode, encode
from xpcv.backend.primitives import host_step_if_small
from xpcv.learn._estimator import Classifier, as_samples, beside
from xpcv.learn._knn import check_indices, vote
from xpcv.learn._lda import discriminant_axes
from xpcv.learn._pca import principal_axes


def _as_faces(images: ArrayLike | Sequence[ArrayLike]) -> Array:
    if isinstance(images, list | tuple) and images:
        faces = [as_array(image, "images") for image in images]
        if len({image.shape for image in faces}) > 1:
            raise ValueError("images must all have one shape; align them and use transform.resize")
        images = namespace(*faces).stack(faces)
    images = as_array(images, "images")
    if images.ndim < 2:
        raise ValueError(f"images must be (N, H, W) or (N, H, W, C), got shape {images.shape}")
    return images


def _as_rows(images: Array, features: int | None = None) -> Array:
    return as_samples(
        namespace(images).reshape(images, (images.shape[0], math.prod(images.shape[1:]))), features, "images"
    )


def _check_units(X: Array, mean: Array) -> None:
    """Images in other units than the training faces would all be given one label."""
    xp = namespace(X)
    if X.shape[0] == 0:
        return
    peak, level, face = to_numpy((xp.max(xp.abs(X)), xp.mean(X), mean))
    trained = face.max()
    if face.min() >= 0 < trained and (
        0 < peak < trained / 64 or level > 12 * face.mean()
    ):  # centred data has no level
        raise ValueError(
            f"images must be in the units of the training faces, whose mean reaches {trained:.3g}; "
            f"got values up to {peak:.3g}"
        )


def _coordinates(X: Array, mean: Array, axes: Array) -> Array:
    return (X - beside(mean, X)) @ beside(axes, X).T


def _directions(points: Array) -> Array:
    xp = namespace(points)
    if points.shape[1] < 3:  # so few axes have too few directions to tell images apart
        return points
    return points / xp.maximum(xp.linalg.vector_norm(points, axis=1, keepdims=True), 1e-30)


@host_step_if_small
def _recognize(X: Array, mean: Array, axes: Array, gallery: Array, indices: Array, classes: int) -> Array:
    return vote(_directions(_coordinates(X, mean, axes)), gallery, indices, classes, 1)


class _Faces(Classifier):
    """The nearest training image in a subspace, by angle, which discounts how strong the lighting is."""

    STATE: ClassVar[dict[str, str]] = {
        "classes_": "C", "shape_": "S", "mean_": "D", "components_": "KD", "gallery_": "NK", "indices_": "N",
    }  # fmt: skip

    # The mean and the axes of training rows, given their class indices.
    _subspace: Callable[[Array, Array], tuple[Array, Array]]

    @public
    def fit(self, images: ArrayLike | Sequence[ArrayLike], labels: ArrayLike) -> Self:
        """Learn the subspace, and remember where each training image lies in it.

        Parameters
        ----------
        images : array, shape (N, H, W) or (N, H, W, C)
            Aligned images of one shape, or a list of them.
        labels : sequence of N numbers or strings
            Who is in each.

        Returns
        -------
        self : the estimator
            Now trained.
        """
        images = _as_faces(images)
        X = _as_rows(images)
        self.classes_, self.indices_ = encode(labels, X)
        self.mean_, self.components_, self.gallery_ = self._train(X, self.indices_)
        self.shape_ = as_array(images.shape[1:], "shape")
        return self

    @host_step_if_small
    def _train(self, X: Array, indices: Array) -> tuple[Array, Array, Array]:
        mean, axes = self._subspace(X, indices)
        return mean, axes, _directions(_coordinates(X, mean, axes))

    def _check_state(self) -> None:
        check_indices(self.indices_, len(self.classes_))

    def _rows(self, images: ArrayLike | Sequence[ArrayLike]) -> tuple[Array, tuple[int, ...]]:
        """Images, or a single one, as rows, and their leading axes."""
        self._require_fit()
        images, shape = _as_faces(images), tuple(self.shape_.tolist())
        if tuple(images.shape[-len(shape) :]) != shape:
            raise ValueError(f"images must have the trained shape {shape}, got {images.shape}")
        rows = namespace(images).reshape(images, (-1, self.mean_.shape[0]))
        rows = _as_rows(rows, self.mean_.shape[0])
        _check_units(rows, self.mean_)
        return rows, images.shape[: -len(shape)]

    @public
    def transform(self, images: ArrayLike | Sequence[ArrayLike]) -> Array:
        """Project images into the subspace.

        Parameters
        ----------
        images : array, shape (N, H, W) or (N, H, W, C)
            Aligned images of one shape, or a list of them.

        Returns
        -------
        coordinates : array, shape (N, components)
            One row for each image.
        """
        return _coordinates(self._rows(images)[0], self.mean_, self.components_)

    @public
    def predict(self, images: ArrayLike | Sequence[ArrayLike]) -> Array:
        """Give each image the label of the nearest training image.

        Parameters
        ----------
        images : array, shape (N, H, W) or (N, H, W, C)
            Aligned images of one shape, or a list of them.

        Returns
        -------
        labels : array, shape (N,)
            Numbers are on the device of the input, and text on the host.
        """
        state = self.mean_, self.components_, self.gallery_, self.indices_
        return decode(self.classes_, _recognize(self._rows(images)[0], *state, len(self.classes_)))


@dataclasses.dataclass(eq=False)
class Eigenfaces(_Faces):
    """Recognition by principal components (Turk and Pentland, 1991).

    Parameters
    ----------
    components : int, optional
        How many to keep. By default up to 100.

    Examples
    --------
    >>> import numpy
    >>> faces = numpy.stack([numpy.eye(8), numpy.tri(8), numpy.ones((8, 8))])
    >>> Eigenfaces().fit(faces, ["a", "b", "c"]).predict(faces[::-1] + 0.1).tolist()
    ['c', 'b', 'a']
    """

    components: int | None = None

    def _subspace(self, X: Array, indices: Array) -> tuple[Array, Array]:
        count = (
            None
            if self.components is None
            else integer(self.components, "components", least=1, most=min(X.shape))
        )
        mean, axes, _ = principal_axes(X, count)
        return mean, axes[: count or min(100, axes.shape[0]), :]

    @public
    def reconstruct(self, images: ArrayLike | Sequence[ArrayLike]) -> Array:
        """Find the closest images that the components can make.

        Parameters
        ----------
        images : array, shape (N, H, W) or (N, H, W, C)
            Aligned images of one shape, or a list of them.

        Returns
        -------
        rebuilt : float array
            In the shape and units of `images`.
        """
        X, leading = self._rows(images)
        rebuilt = _coordinates(X, self.mean_, self.components_) @ beside(self.components_, X) + beside(
            self.mean_, X
        )
        return namespace(X).reshape(rebuilt, (*leading, *self.shape_.tolist()))


@dataclasses.dataclass(eq=False)
class Fisherfaces(_Faces):
    """Recognition by Fisher's discriminants (Belhumeur et al., 1997), regularised as `LDA` is.

    Parameters
    ----------
    components : int, optional
        At most, and by default, one fewer than the classes.
    shrinkage : float, optional
        As for `LDA`. By default the data decides.
    """

    components: int | None = None
    _: dataclasses.KW_ONLY
    shrinkage: float | None = None

    def _subspace(self, X: Array, indices: Array) -> tuple[Array, Array]:
        return discriminant_axes(X, indices, len(self.classes_), self.components, self.shrinkage)[:2]
