"""Transforms that compose and invert, and the shapes that `xpcv.fit` finds. All hold float64 arrays."""

from xpcv.geometry.homogeneous import from_homogeneous, to_homogeneous
from xpcv.geometry.shapes import Circle, Fundamental, Line, Plane
from xpcv.geometry.transforms import Affine, Homography, Rigid, Similarity, Transform, Translation

__all__ = [
    "Affine",
    "Circle",
    "Fundamental",
    "Homography",
    "Line",
    "Plane",
    "Rigid",
    "Similarity",
    "Transform",
    "Translation",
    "from_homogeneous",
    "to_homogeneous",
]
