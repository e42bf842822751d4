"""Polygons: their measures, their simplification, and the smallest shapes around points."""

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import device, like, namespace
from xpcv.backend.checks import as_points, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import cache_chunks, on_host
from xpcv.geometry._matrices import trusted
from xpcv.geometry._shapes import Circle


def _some_points(points: ArrayLike) -> Array:
    found = as_points(points, "points")
    if found.shape[0] == 0:
        raise ValueError("points must hold at least one point, got none")
    return found


def _following(corners: Array) -> Array:
    return namespace(corners).concat([corners, corners[: min(1, corners.shape[0]), :]])[
        min(1, corners.shape[0]) :, :
    ]


@op("polygons")
def enclosed_area(corners: Array) -> Array:
    """Of (N, 2) float64 corners, by the shoelace formula."""
    xp = namespace(corners)
    corners = corners - corners[: min(1, corners.shape[0]), :]
    # With the first corner at the origin, the closing side adds nothing.
    products = corners[: max(corners.shape[0] - 1, 0), :].T @ corners[min(1, corners.shape[0]) :, :]
    return xp.asarray(abs(products[0, 1] - products[1, 0]) / 2)


@op("polygons")
def path_length(corners: Array, closed: bool) -> Array:
    """Through (N, 2) float64 corners, and if `closed` back to the first."""
    xp, sides = namespace(corners), _following(corners) - corners
    lengths = xp.hypot(sides[:, 0], sides[:, 1])
    return xp.asarray(xp.sum(lengths if closed else lengths[: max(0, lengths.shape[0] - 1)]))


@op("polygons")
def odd_crossings(points: Array, corners: Array) -> Array:
    """Whether an odd number of a polygon's sides cross the row of each point, at it or to its left."""
    xp = namespace(points, corners)
    (x0, y0), (x1, y1) = xp.unstack(corners, axis=1), xp.unstack(_following(corners), axis=1)
    within = xp.zeros(points.shape[0], dtype=xp.bool, device=device(points))
    for part in cache_chunks(points.shape[0], corners.shape[0], points):
        x, y = points[part, :1], points[part, 1:]
        crossed = ((y0 <= y) != (y1 <= y)) & (x0 + (y - y0) * (x1 - x0) / (y1 - y0) <= x)
        within[part] = xp.count_nonzero(crossed, axis=1) % 2 == 1
    return within


@public
def polygon_area(polygon: ArrayLike) -> Array:
    """Measure the area of a polygon that does not cross itself.

    Parameters
    ----------
    polygon : array, shape (N, 2)
        Its corners in order, as (x, y).

    Returns
    -------
    area : float64 array, shape ()
        Never negative, whichever way the corners run.
    """
    return enclosed_area(as_points(polygon, "polygon"))


@public
def polygon_perimeter(polygon: ArrayLike, *, closed: bool = True) -> Array:
    """Measure the length of a polygon's sides.

    Parameters
    ----------
    polygon : array, shape (N, 2)
        Its corners in order, as (x, y).
    closed : bool
        Whether a side joins the last corner to the first.

    Returns
    -------
    length : float64 array, shape ()
        The sum of the sides.
    """
    return path_length(as_points(polygon, "polygon"), bool(closed))


@public
def simplify(polygon: ArrayLike, tolerance: float, *, closed: bool = True) -> Array:
    """Drop the corners that a polygon can do without (Douglas and Peucker 1973).

    Parameters
    ----------
    polygon : array, shape (N, 2)
        Its corners in order, as (x, y).
    tolerance : float
        How far a dropped corner may lie from the result.
    closed : bool
        Whether a side joins the last corner to the first. If not, both ends stay.

    Returns
    -------
    corners : float64 array, shape (M, 2)
        Those that stay, in their order.
    """
    tolerance = number(tolerance, "tolerance", least=0)
    return on_host("geometry.polygons.simplify", as_points(polygon, "polygon"), tolerance, bool(closed))


@public
def convex_hull(points: ArrayLike) -> Array:
    """Find the smallest convex polygon around points.

    Parameters
    ----------
    points : array, shape (N, 2)
        As (x, y), in any order.

    Returns
    -------
    hull : float64 array, shape (M, 2)
        Its corners, clockwise on the screen from the leftmost.
    """
    return on_host("geometry.polygons.convex_hull", as_points(points, "points"))


@public
def min_area_rect(points: ArrayLike) -> Array:
    """Find the rectangle of least area around points, at any angle.

    Parameters
    ----------
    points : array, shape (N, 2)
        As (x, y), in any order.

    Returns
    -------
    corners : float64 array, shape (4, 2)
        Clockwise from the top left, as `transform.rectify` takes them.
    """
    return on_host("geometry.polygons.min_area_rect", _some_points(points))


@public
def enclosing_circle(points: ArrayLike) -> Circle:
    """Find the smallest circle around points (Welzl 1991).

    Parameters
    ----------
    points : array, shape (N, 2)
        As (x, y), in any order.

    Returns
    -------
    circle : Circle
        With `.center` and `.radius`.
    """
    center, radius = on_host("geometry.polygons.enclosing_circle", _some_points(points))
    return trusted(Circle, center=center, radius=radius)


@public
def inside(points: ArrayLike, polygon: ArrayLike) -> Array:
    """Tell which points lie in a polygon, by the even-odd rule.

    Its left and top sides are inside and its right and bottom are not, so polygons that tile share no point.

    Parameters
    ----------
    points : array, shape (N, 2)
        As (x, y), in any order.
    polygon : array, shape (K, 2)
        Its corners in order.

    Returns
    -------
    within : bool array, shape (N,)
        For each point.
    """
    points = as_points(points, "points")
    return odd_crossings(points, like(as_points(polygon, "polygon"), points))
