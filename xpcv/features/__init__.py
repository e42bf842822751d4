"""Keypoints, descriptors and matching."""

from xpcv.features.cells import hog
from xpcv.features.characteristic import blobs, harris_laplace
from xpcv.features.invariant import dense_sift, sift
from xpcv.features.junctions import corners
from xpcv.features.keypoints import Keypoints
from xpcv.features.matching import Matches, match
from xpcv.features.maxima import peaks
from xpcv.features.templates import match_template
from xpcv.features.tensor import StructureTensor, harris, structure_tensor
from xpcv.features.turning import Placements, match_rotated

__all__ = [
    "Keypoints",
    "Matches",
    "Placements",
    "StructureTensor",
    "blobs",
    "corners",
    "dense_sift",
    "harris",
    "harris_laplace",
    "hog",
    "match",
    "match_rotated",
    "match_template",
    "peaks",
    "sift",
    "structure_tensor",
]
