"""Keypoints, descriptors and matching."""

from xpcv.features.characteristic import blobs, harris_laplace
from xpcv.features.invariant import dense_sift, sift
from xpcv.features.junctions import corners
from xpcv.features.keypoints import Keypoints
from xpcv.features.maxima import peaks
from xpcv.features.tensor import StructureTensor, harris, structure_tensor

__all__ = [
    "Keypoints",
    "StructureTensor",
    "blobs",
    "corners",
    "dense_sift",
    "harris",
    "harris_laplace",
    "peaks",
    "sift",
    "structure_tensor",
]
