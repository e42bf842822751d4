"""Whether matched keypoints bear a transform out (after Brown and Lowe, 2007)."""

import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.geometry._matrices import apply_matrix

MIN_SUPPORT = 8
_MIN_FRACTION = 0.15  # of the matches in the overlap
_ANGLE_TOLERANCE, _SCALE_TOLERANCE = math.radians(30), 1.7
_CELL = 2.0  # pixels within which keypoints are one, with several directions


class MatchedKeypoints(NamedTuple):
    """The (N, 2) positions of matches, and the two keypoints' (N,) scales and angles."""

    source: Array
    destination: Array
    source_scale: Array
    destination_scale: Array
    source_angle: Array
    destination_angle: Array


class Verification(NamedTuple):
    """A host matrix, and what matches say of it."""

    matrix: Array
    inliers: float
    in_overlap: float
    # The distinct inliers whose scale and direction also agree.
    supporting: float
    # Means over the inliers: of the ratio of their scales, and of the destination's.
    log_zoom: float
    log_scale: float

    @property
    def needed(self) -> float:
        return MIN_SUPPORT + _MIN_FRACTION * self.in_overlap


@op("verification")
def tally_matches(
    source: Array,
    destination: Array,
    source_scale: Array,
    destination_scale: Array,
    source_angle: Array,
    destination_angle: Array,
    matrix: Array,
    shape: tuple[int, int],
    threshold: float,
    min_cosine: float,
    max_log_zoom: float,
    cell: float,
) -> Array:
    """The matrix's nine entries and then the numbers of a `Verification`, as one row."""
    xp, moved = namespace(source), apply_matrix(matrix, source)
    inliers = xp.linalg.vector_norm(moved - destination, axis=1) < threshold
    in_overlap = (moved[:, 0] >= 0) & (moved[:, 0] < shape[1]) & (moved[:, 1] >= 0) & (moved[:, 1] < shape[0])

    angle, log_scale = xp.astype(source_angle, xp.float64), xp.log(xp.astype(destination_scale, xp.float64))
    log_zoom = log_scale - xp.log(xp.astype(source_scale, xp.float64))
    along = apply_matrix(matrix, source + xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)) - moved
    across = apply_matrix(matrix, source + xp.stack([-xp.sin(angle), xp.cos(angle)], axis=1)) - moved
    area = along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]
    # A gradient stays normal to its edge, so it follows the edge's direction rather than its own.
    rotation = xp.atan2(-across[:, 0], across[:, 1]) - xp.astype(destination_angle, xp.float64)
    agree = inliers & (xp.cos(rotation) > min_cosine) & (xp.abs(xp.log(area) / 2 - log_zoom) < max_log_zoom)
    cells = xp.astype(xp.floor(source / cell), xp.int64) % 2**20
    keys = xp.sort(xp.where(agree, cells[:, 0] * 2**20 + cells[:, 1], -1), stable=False)
    supporting = xp.count_nonzero(keys[1:] != keys[:-1]) + xp.astype(keys[0] >= 0, xp.int64)

    count = xp.sum(xp.astype(inliers, xp.float64))
    means = (xp.sum(xp.where(inliers, each, 0.0)) / count for each in (log_zoom, log_scale))
    numbers = count, xp.count_nonzero(in_overlap), supporting, *means
    return xp.concat(
        [xp.reshape(matrix, (9,)), xp.stack([xp.astype(xp.asarray(x), xp.float64) for x in numbers])]
    )


def verify(
    matches: MatchedKeypoints, matrix: Array, shape: tuple[int, int], threshold: float
) -> Verification:
    tolerances = math.cos(_ANGLE_TOLERANCE), math.log(_SCALE_TOLERANCE)
    row = to_numpy(tally_matches(*matches, matrix, shape, threshold, *tolerances, _CELL))
    return Verification(row[:9].reshape(3, 3), *row[9:].tolist())
