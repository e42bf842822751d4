"""Lines, planes, circles and the epipolar geometry of two views."""

from typing import ClassVar

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import is_host, like, namespace
from xpcv.backend.checks import as_rows
from xpcv.backend.entry import checks_fields, public
from xpcv.backend.records import record
from xpcv.geometry._homogeneous import as_coordinates, with_ones
from xpcv.geometry._matrices import as_parameter, fix_sign, set_fields


@record
class _Flat:
    normal: Array
    offset: Array
    dimensions: ClassVar[int]

    @checks_fields
    def __post_init__(self) -> None:
        normal = as_parameter(self.normal, "normal", (self.dimensions,))
        length = namespace(normal).linalg.vector_norm(normal)
        if not length > 0:
            raise ValueError("normal must not be zero")
        offset = like(as_parameter(self.offset, "offset", ()) / length, normal)
        set_fields(self, (self.normal, self.offset), normal=normal / length, offset=offset)

    @public
    def distance(self, points: ArrayLike) -> Array:
        """Measure the signed distances of points.

        Parameters
        ----------
        points : array, shape (..., D)
            (x, y) or (x, y, z).

        Returns
        -------
        distances : array, shape (...)
            Positive on the side that the normal points to.
        """
        points = as_coordinates(points, (self.dimensions,))
        return namespace(points).sum(points * like(self.normal, points), axis=-1) - like(self.offset, points)

    @public
    def project(self, points: ArrayLike) -> Array:
        """Move points straight onto it.

        Parameters
        ----------
        points : array, shape (..., D)
            (x, y) or (x, y, z).

        Returns
        -------
        feet : array, shape (..., D)
            The feet of their perpendiculars.
        """
        points = as_coordinates(points, (self.dimensions,))
        return points - self.distance(points)[..., None] * like(self.normal, points)


class Line(_Flat):
    """The points p of the plane with `normal` · p = `offset`. The normal is scaled to unit length.

    Attributes
    ----------
    normal : array, shape (2,)
        Perpendicular to it.
    offset : float array, shape ()
        Its signed distance from the origin, once the normal has unit length.

    Examples
    --------
    >>> line = Line((-2, 1), 3)
    >>> float(line.slope), float(line.intercept)
    (2.0, 3.0)
    """

    dimensions = 2

    @property
    @public
    def slope(self) -> Array:
        """Of y = slope · x + intercept. It is infinite for an upright line."""
        return -self.normal[0] / self.normal[1]

    @property
    @public
    def intercept(self) -> Array:
        """Of y = slope · x + intercept."""
        return self.offset / self.normal[1]


class Plane(_Flat):
    """The points p of space with `normal` · p = `offset`. The normal is scaled to unit length.

    Attributes
    ----------
    normal : array, shape (3,)
        Perpendicular to it.
    offset : float array, shape ()
        Its signed distance from the origin, once the normal has unit length.
    """

    dimensions = 3


@record
class Circle:
    """The points of the plane at `radius` from `center`.

    Attributes
    ----------
    center : array, shape (2,)
        (x, y)
    radius : float array, shape ()
        At least 0.
    """

    center: Array
    radius: Array

    @checks_fields
    def __post_init__(self) -> None:
        center, radius = as_parameter(self.center, "center", (2,)), as_parameter(self.radius, "radius", ())
        if radius < 0:
            raise ValueError(f"radius must be at least 0, got {float(radius):g}")
        set_fields(self, (self.center, self.radius), center=center, radius=radius)

    @public
    def distance(self, points: ArrayLike) -> Array:
        """Measure the signed distances of points.

        Parameters
        ----------
        points : array, shape (..., 2)
            (x, y)

        Returns
        -------
        distances : array, shape (...)
            Positive outside.
        """
        points = as_coordinates(points, (2,))
        offsets = points - like(self.center, points)
        return namespace(points).hypot(offsets[..., 0], offsets[..., 1]) - like(self.radius, points)


def sampson_distance(matrix: Array, first: Array, second: Array) -> Array:
    """Signed, as (..., N), for (..., 3, 3) fundamental matrices and (..., N, 2) matches."""
    xp = namespace(first)
    in_second, in_first = with_ones(first) @ matrix.mT, with_ones(second) @ matrix
    gradient = xp.sqrt(xp.sum(in_second[..., :2] ** 2 + in_first[..., :2] ** 2, axis=-1))
    return xp.sum(with_ones(second) * in_second, axis=-1) / gradient


@record
class Fundamental:
    """The matrix F with x₂ᵀ F x₁ = 0 for every match between two views of a rigid scene.

    Attributes
    ----------
    matrix : array, shape (3, 3)
        F, of any scale.
    """

    matrix: Array

    @checks_fields
    def __post_init__(self) -> None:
        set_fields(self, (self.matrix,), matrix=as_parameter(self.matrix, "matrix", (3, 3)))

    @public
    def distance(self, first: ArrayLike, second: ArrayLike) -> Array:
        """Measure the Sampson distances of matches: about how far they must move to fit.

        Parameters
        ----------
        first, second : array, shape (N, 2)
            The matching points of the two views.

        Returns
        -------
        distances : array, shape (N,)
            In pixels.
        """
        first = as_rows(as_coordinates(first, (2,), "first"))
        second = as_rows(as_coordinates(second, (2,), "second"))
        if first.shape != second.shape:
            raise ValueError(f"first and second must have one shape, got {first.shape} and {second.shape}")
        second = like(second, first) if is_host(second) else second
        return namespace(first, second).abs(sampson_distance(like(self.matrix, first), first, second))

    @public
    def epipolar_lines(self, points: ArrayLike) -> Array:
        """Find the lines of the second view on which points' matches lie.

        Parameters
        ----------
        points : array, shape (..., 2)
            Points of the first view.

        Returns
        -------
        lines : array, shape (..., 3)
            (a, b, c) with ax + by + c = 0, and (a, b) of unit length.
        """
        points = as_coordinates(points, (2,))
        lines = with_ones(points) @ like(self.matrix, points).mT
        return lines / namespace(lines).hypot(lines[..., :1], lines[..., 1:2])

    @property
    @public
    def epipoles(self) -> Array:
        """(2, 3): where each view sees the other camera, as homogeneous points of unit length."""
        xp = namespace(self.matrix)
        u, _, vt = xp.linalg.svd(self.matrix)
        return fix_sign(xp.stack([vt[2, :], u[:, 2]]))
