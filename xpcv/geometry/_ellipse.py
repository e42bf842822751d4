"""Ellipses, and the nearest points on them."""

import math

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import like, namespace
from xpcv.backend.dispatch import op
from xpcv.backend.entry import checks_fields, public
from xpcv.backend.records import record
from xpcv.geometry._homogeneous import as_coordinates
from xpcv.geometry._matrices import as_parameter, set_fields

_STEPS = 5


def ellipse_feet(ellipses: Array, points: Array) -> tuple[Array, Array, Array]:
    """For (..., 5) rows of centre, semi-axes and angle, and (..., 2) points that broadcast with them: the
    signed distances, and the cosine and sine of the parameter of each nearest point.
    """
    return find_feet(ellipses, points, _STEPS)


@op("ellipse")
def find_feet(ellipses: Array, points: Array, steps: int) -> tuple[Array, Array, Array]:
    """Each step replaces the curve by its circle of curvature, which converges within the quadrant."""
    xp = namespace(points)
    center_x, center_y, a, b, angle = xp.unstack(ellipses, axis=-1)
    dx, dy = points[..., 0] - center_x, points[..., 1] - center_y
    along, across = dx * xp.cos(angle) + dy * xp.sin(angle), dy * xp.cos(angle) - dx * xp.sin(angle)
    x, y = xp.abs(along), xp.abs(across)
    cos = sin = xp.full_like(x, math.sqrt(0.5))
    for _ in range(steps):
        pivot_x, pivot_y = (a - b * b / a) * cos * cos * cos, (b - a * a / b) * sin * sin * sin
        reach = xp.hypot(a * cos - pivot_x, b * sin - pivot_y) / xp.maximum(
            xp.hypot(x - pivot_x, y - pivot_y), 1e-100
        )
        cos, sin = (
            xp.maximum((pivot_x + (x - pivot_x) * reach) / a, 1e-12),
            xp.maximum((pivot_y + (y - pivot_y) * reach) / b, 1e-12),
        )
        length = xp.hypot(cos, sin)
        cos, sin = cos / length, sin / length
    distance = xp.copysign(xp.hypot(x - a * cos, y - b * sin), xp.hypot(x / a, y / b) - 1)
    return distance, xp.copysign(cos, along), xp.copysign(sin, across)


@record
class Ellipse:
    """An ellipse in the plane.

    Attributes
    ----------
    center : array, shape (2,)
        (x, y)
    axes : array, shape (2,)
        The semi-major and the semi-minor axis.
    angle : float array, shape ()
        Of the major axis, in radians from +x toward +y.
    """

    center: Array
    axes: Array
    angle: Array

    @checks_fields
    def __post_init__(self) -> None:
        center, axes = as_parameter(self.center, "center", (2,)), as_parameter(self.axes, "axes", (2,))
        if not axes[0] >= axes[1] > 0:
            raise ValueError("axes must be (semi-major, semi-minor), the greater first and both above 0")
        set_fields(
            self,
            (self.center, self.axes, self.angle),
            center=center,
            axes=axes,
            angle=as_parameter(self.angle, "angle", ()),
        )

    @public
    def distance(self, points: ArrayLike) -> Array:
        """Measure the signed distances of points from the curve.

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
        fields = [like(each, points) for each in (self.center, self.axes, self.angle)]
        return ellipse_feet(namespace(points).concat(fields, axis=None), points)[0]
