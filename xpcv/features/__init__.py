"""Keypoints, descriptors and matching."""

from xpcv.features.junctions import corners
from xpcv.features.keypoints import Keypoints
from xpcv.features.maxima import peaks
from xpcv.features.tensor import StructureTensor, harris, structure_tensor

__all__ = ["Keypoints", "StructureTensor", "corners", "harris", "peaks", "structure_tensor"]
