"""Keypoints, descriptors and matching."""

from xpcv.features._blobs import blobs
from xpcv.features._corners import corners
from xpcv.features._dense_sift import dense_sift
from xpcv.features._harris import harris
from xpcv.features._harris_laplace import harris_laplace
from xpcv.features._hog import hog
from xpcv.features._keypoints import Keypoints
from xpcv.features._match import Matches, match
from xpcv.features._match_rotated import Placements, match_rotated
from xpcv.features._match_template import match_template
from xpcv.features._orb import orb
from xpcv.features._peaks import peaks
from xpcv.features._sift import sift
from xpcv.features._structure_tensor import StructureTensor, structure_tensor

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
    "orb",
    "peaks",
    "sift",
    "structure_tensor",
]
