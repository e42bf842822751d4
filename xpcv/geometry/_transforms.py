"""The hierarchy of transforms, from translations to homographies (Hartley and Zisserman 2004, ch. 2)."""

from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike, DType
from xpcv.backend.arrays import as_array, is_host, like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.entry import checks_fields, public
from xpcv.backend.primitives import cache_chunks
from xpcv.backend.records import record
from xpcv.geometry._homogeneous import as_coordinates
from xpcv.geometry._matrices import (
    affine_matrix,
    apply_matrix,
    as_parameter,
    determinant,
    identity,
    invert,
    nearest_rotation,
    rotation_2d,
    rotation_3d,
    rotation_vector,
    set_fields,
    to_device_of,
    trusted,
)

# Loose enough for a rotation that was printed with four decimals.
_TOLERANCE = 1e-3


@op("transforms")
def map_points(points: Array, matrix: Array) -> Array:
    """(..., D) points under a homogeneous matrix, which may be on any device."""
    xp, size, matrix = namespace(points), points.shape[-1], like(matrix, points)
    rows = xp.reshape(points, (-1, size))
    moved = xp.empty_like(rows)
    for part in cache_chunks(rows.shape[0], size, rows):
        moved[part, :] = apply_matrix(matrix, rows[part, :])
    return xp.reshape(moved, points.shape)


@record
class Transform:
    """The base of all transforms.

    `T(points)` maps (..., D) points on their own device, and `A @ B` does B first.

    Attributes
    ----------
    matrix : array, shape (3, 3) or (4, 4)
        Homogeneous, from source to destination. Its last row may be left out.

    Examples
    --------
    >>> T = Rigid.from_parts(angle=3.141592653589793 / 2, translation=(10, 0))
    >>> T([[1, 0]]).round(6).tolist(), type(T.inverse @ Translation.from_parts(translation=(1, 2))).__name__
    ([[10.0, 1.0]], 'Rigid')
    """

    matrix: Array
    # Each kind includes those of lower generality.
    generality: ClassVar[int] = 4

    @checks_fields
    def __post_init__(self) -> None:
        shapes = [(3, 3), (2, 3)] + ([(4, 4), (3, 4)] if self.generality < 4 else [])
        given = getattr(self.matrix, "matrix", self.matrix)
        matrix = as_parameter(given, "matrix", *shapes)
        if matrix.shape[0] < matrix.shape[1]:
            matrix = affine_matrix(matrix[:, :-1], matrix[:, -1])
        self._check(matrix)
        set_fields(self, (given,), matrix=matrix)

    def _check(self, matrix: Array) -> None:
        xp, size = namespace(matrix), matrix.shape[0] - 1
        if self.generality == 4:
            if determinant(matrix) == 0:
                raise ValueError("matrix must be invertible, but it is singular")
            return
        linear, unit = matrix[:-1, :-1], identity(size, matrix)
        volume, name = float(determinant(linear)), type(self).__name__
        if xp.max(xp.abs(matrix[-1, :] - identity(size + 1, matrix)[-1, :])) > 1e-12:
            raise ValueError(f"the last row of a matrix for {name} must be (0, ..., 0, 1); use Homography")
        if volume == 0:
            raise ValueError("matrix must be invertible, but it is singular")
        if self.generality == 0 and xp.max(xp.abs(linear - unit)) > 1e-12:
            raise ValueError("the matrix of a Translation must neither turn nor scale; use Affine")
        squared_scale = abs(volume) ** (2 / size) if self.generality == 2 else 1.0
        distortion = xp.max(xp.abs(linear.mT @ linear / squared_scale - unit))
        if self.generality in (1, 2) and (volume < 0 or distortion > _TOLERANCE):
            allowed = "a rotation" if self.generality == 1 else "a rotation times a scale"
            raise ValueError(f"the matrix of a {name} must hold {allowed}, with no reflection; use Affine")

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return int(self.matrix.shape[0] - 1)

    @property
    @public
    def translation(self) -> Array:
        """Where the origin goes."""
        return self.matrix[:-1, -1] / self.matrix[-1, -1]

    @property
    @public
    def inverse(self) -> Self:
        """The transform that undoes this one."""
        if self.generality == 4:
            return trusted(type(self), matrix=unit_corner(invert(self.matrix)))
        linear = invert(self.matrix[:-1, :-1])
        return trusted(type(self), matrix=affine_matrix(linear, -(linear @ self.matrix[:-1, -1])))

    @public
    def __call__(self, points: ArrayLike) -> Array:
        points = as_coordinates(points, (self.matrix.shape[0] - 1,))
        return map_points(points, self.matrix)

    @public
    def __matmul__(self, other: "Transform") -> "Transform":
        if not isinstance(other, Transform):
            raise TypeError(f"@ needs two transforms, got {type(other).__name__}; T(points) maps points")
        if other.dimensions != self.dimensions:
            raise ValueError(f"a {self.dimensions}-D transform cannot follow a {other.dimensions}-D one")
        reference = other.matrix if is_host(self.matrix) else self.matrix
        kind = type(max(self, other, key=lambda each: each.generality))
        return trusted(kind, matrix=unit_corner(like(self.matrix, reference) @ like(other.matrix, reference)))

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        return to_numpy(self.matrix).astype(dtype or "float64")


def unit_corner(matrix: Array) -> Array:
    """Homogeneous matrices scaled so that their last entry is 1, unless that is zero."""
    xp, corner = namespace(matrix), matrix[..., -1:, -1:]
    return matrix / xp.where(corner * corner > 1e-200, corner, 1.0)


def _assemble(
    angle: ArrayLike | None,
    scale: ArrayLike | None,
    shear: ArrayLike | None,
    translation: ArrayLike | None,
    center: ArrayLike | None,
) -> Array:
    """The matrix that scales, shears and rotates about `center`, in that order, and then translates."""
    parts = {"angle": angle, "scale": scale, "shear": shear, "translation": translation, "center": center}
    given = {name: as_array(part, name) for name, part in parts.items() if part is not None}
    size = 3 if any(part.shape == (3,) for part in given.values()) else 2
    angles = () if size == 2 else (3,)

    def part(name: str, default: float, shape: tuple[int, ...], *others: tuple[int, ...]) -> Array:
        if name in given:
            return as_parameter(given[name], name, shape, *others)
        return as_array([default] * shape[0] if shape else default, name)

    rotation = (rotation_2d if size == 2 else rotation_3d)(part("angle", 0.0, angles))
    sheared, slant = identity(size, rotation), namespace(rotation).reshape(part("shear", 0.0, angles), (-1,))
    for index, (row, column) in enumerate([(0, 1), (0, 2), (1, 2)][: slant.shape[0]]):
        sheared[row, column] = slant[index]
    linear, pivot = rotation @ (sheared * part("scale", 1.0, (), (size,))), part("center", 0.0, (size,))
    matrix = affine_matrix(linear, pivot - linear @ pivot + part("translation", 0.0, (size,)))
    return to_device_of(parts.values(), matrix)


def _angle_of(rotation: Array) -> Array:
    if rotation.shape[0] == 3:
        return rotation_vector(rotation)
    return namespace(rotation).atan2(rotation[1, 0], rotation[0, 0])


class Translation(Transform):
    """A shift, in 2-D or 3-D.

    Attributes
    ----------
    matrix : array, shape (3, 3) or (4, 4)
        Homogeneous, from source to destination. Its last row may be left out.
    """

    generality = 0

    @classmethod
    @public
    def from_parts(cls, *, translation: ArrayLike | None = None) -> Self:
        """Make a shift.

        Parameters
        ----------
        translation : array, shape (2,) or (3,), optional
            The shift, which comes last.

        Returns
        -------
        transform : Translation
            In 3-D if any part is.
        """
        return cls(_assemble(None, None, None, translation, None))


class Rigid(Transform):
    """A rotation and a shift. In 3-D, `angle` is the axis of rotation with the angle as its length.

    Attributes
    ----------
    matrix : array, shape (3, 3) or (4, 4)
        Homogeneous, from source to destination. Its last row may be left out.
    """

    generality = 1

    @classmethod
    @public
    def from_parts(
        cls,
        *,
        angle: ArrayLike | None = None,
        translation: ArrayLike | None = None,
        center: ArrayLike | None = None,
    ) -> Self:
        """Rotate about a centre, and then shift.

        Parameters
        ----------
        angle : float, or array of shape (3,), optional
            Radians from +x toward +y. In 3-D, the axis of rotation with the angle as its length.
        translation : array, shape (2,) or (3,), optional
            The shift, which comes last.
        center : array, shape (2,) or (3,), optional
            The point that stays in place until the shift. By default the origin.

        Returns
        -------
        transform : Rigid
            In 3-D if any part is.
        """
        return cls(_assemble(angle, None, None, translation, center))

    @property
    @public
    def rotation(self) -> Array:
        return self.matrix[:-1, :-1]

    @property
    @public
    def angle(self) -> Array:
        return _angle_of(self.rotation)


class Similarity(Transform):
    """A rotation, one scale and a shift, in 2-D or 3-D.

    Attributes
    ----------
    matrix : array, shape (3, 3) or (4, 4)
        Homogeneous, from source to destination. Its last row may be left out.
    """

    generality = 2

    @classmethod
    @public
    def from_parts(
        cls,
        *,
        angle: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        translation: ArrayLike | None = None,
        center: ArrayLike | None = None,
    ) -> Self:
        """Scale and rotate about a centre, and then shift.

        Parameters
        ----------
        angle : float, or array of shape (3,), optional
            Radians from +x toward +y. In 3-D, the axis of rotation with the angle as its length.
        scale : float, optional
            By default 1.
        translation : array, shape (2,) or (3,), optional
            The shift, which comes last.
        center : array, shape (2,) or (3,), optional
            The point that stays in place until the shift. By default the origin.

        Returns
        -------
        transform : Similarity
            In 3-D if any part is.
        """
        return cls(_assemble(angle, scale, None, translation, center))

    @property
    @public
    def scale(self) -> Array:
        return determinant(self.matrix[:-1, :-1]) ** (1 / self.dimensions)

    @property
    @public
    def rotation(self) -> Array:
        return nearest_rotation(self.matrix[:-1, :-1])

    @property
    @public
    def angle(self) -> Array:
        return _angle_of(self.rotation)


class Affine(Transform):
    """Any invertible linear map and a shift, in 2-D or 3-D.

    `scale` has one entry per axis, the last being negative for a reflection. `shear` adds that multiple of
    y to x; in 3-D it is three multiples: y to x, z to x and z to y.

    Attributes
    ----------
    matrix : array, shape (3, 3) or (4, 4)
        Homogeneous, from source to destination. Its last row may be left out.
    """

    generality = 3

    @classmethod
    @public
    def from_parts(
        cls,
        *,
        angle: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        shear: ArrayLike | None = None,
        translation: ArrayLike | None = None,
        center: ArrayLike | None = None,
    ) -> Self:
        """Scale, shear and rotate about a centre, in that order, and then shift.

        Parameters
        ----------
        angle : float, or array of shape (3,), optional
            Radians from +x toward +y. In 3-D, the axis of rotation with the angle as its length.
        scale : float or one per axis, optional
            By default 1.
        shear : float, or array of shape (3,), optional
            The multiple of y added to x. In 3-D: of y to x, z to x and z to y.
        translation : array, shape (2,) or (3,), optional
            The shift, which comes last.
        center : array, shape (2,) or (3,), optional
            The point that stays in place until the shift. By default the origin.

        Returns
        -------
        transform : Affine
            In 3-D if any part is.
        """
        return cls(_assemble(angle, scale, shear, translation, center))

    @property
    @public
    def rotation(self) -> Array:
        xp, linear = namespace(self.matrix), self.matrix[:-1, :-1]
        q, r = xp.linalg.qr(linear)
        q = xp.where(xp.linalg.diagonal(r) < 0, -q, q)
        return xp.concat([q[:, :-1], q[:, -1:] * determinant(q)], axis=1)

    @property
    @public
    def angle(self) -> Array:
        return _angle_of(self.rotation)

    @property
    @public
    def scale(self) -> Array:
        return namespace(self.matrix).sum(self.rotation * self.matrix[:-1, :-1], axis=0)

    @property
    @public
    def shear(self) -> Array:
        sheared = self.rotation.mT @ self.matrix[:-1, :-1] / self.scale
        if self.dimensions == 2:
            return sheared[0, 1]
        return namespace(sheared).stack([sheared[0, 1], sheared[0, 2], sheared[1, 2]])


class Homography(Transform):
    """A projective map of the plane, as between two photos of a flat scene or from one spot.

    Attributes
    ----------
    matrix : array, shape (3, 3)
        Homogeneous, from source to destination. Its last row may be left out.
    """

    @classmethod
    @public
    def from_parts(
        cls,
        *,
        angle: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        shear: ArrayLike | None = None,
        translation: ArrayLike | None = None,
        center: ArrayLike | None = None,
    ) -> Self:
        """Make an affine map, as `Affine.from_parts` does.

        Parameters
        ----------
        angle : float, or array of shape (3,), optional
            Radians from +x toward +y. In 3-D, the axis of rotation with the angle as its length.
        scale : float or one per axis, optional
            By default 1.
        shear : float, or array of shape (3,), optional
            The multiple of y added to x. In 3-D: of y to x, z to x and z to y.
        translation : array, shape (2,) or (3,), optional
            The shift, which comes last.
        center : array, shape (2,) or (3,), optional
            The point that stays in place until the shift. By default the origin.

        Returns
        -------
        transform : Homography
            In 2-D.
        """
        return cls(_assemble(angle, scale, shear, translation, center))
