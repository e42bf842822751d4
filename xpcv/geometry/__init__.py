"""Transforms that compose and invert, and the shapes that `xpcv.fit` finds. All hold float64 arrays."""

from xpcv.geometry._ellipse import Ellipse
from xpcv.geometry._homogeneous import from_homogeneous, to_homogeneous
from xpcv.geometry._polygons import (
    convex_hull,
    enclosing_circle,
    inside,
    min_area_rect,
    polygon_area,
    polygon_perimeter,
    simplify,
)
from xpcv.geometry._shapes import Circle, Fundamental, Line, Plane
from xpcv.geometry._transforms import Affine, Homography, Rigid, Similarity, Transform, Translation

__all__ = [
    "Affine",
    "Circle",
    "Ellipse",
    "Fundamental",
    "Homography",
    "Line",
    "Plane",
    "Rigid",
    "Similarity",
    "Transform",
    "Translation",
    "convex_hull",
    "enclosing_circle",
    "from_homogeneous",
    "inside",
    "min_area_rect",
    "polygon_area",
    "polygon_perimeter",
    "simplify",
    "to_homogeneous",
]
