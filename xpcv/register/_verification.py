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
# Date stamps and logos lie this fraction of the height or more from the middle row. They take at most these
# fractions of the rows and the columns, and are at least this fraction of the inliers.
_MARGIN, _STAMP_ROWS, _STAMP_COLUMNS, _STAMP_FRACTION = 0.3, 0.2, 0.85, 0.8


class MatchedKeypoints(NamedTuple):
    """The (N, 2) positions of matches, the ratios of their scales, and the two keypoints' (N,) angles."""

    source: Array
    destination: Array
    zoom: Array
    source_angle: Array
    destination_angle: Array


class Verification(NamedTuple):
    """A host matrix, and what matches say of it."""

    matrix: Array
    inliers: float
    in_overlap: float
    # The distinct inliers whose scale and direction also agree.
    supporting: float
    # The inliers that stay in place near the top or bottom.
    still_in_margins: float
    log_zoom: float

    @property
    def needed(self) -> float:
        return MIN_SUPPORT + _MIN_FRACTION * self.in_overlap


def _in_margins(xy: Array, height: int, margin: float) -> Array:
    return namespace(xy).abs(xy[:, 1] / height - 0.5) > margin


@op("verification")
def tally_matches(
    source: Array,
    destination: Array,
    zoom: Array,
    source_angle: Array,
    destination_angle: Array,
    matrix: Array,
    shape: tuple[int, int],
    threshold: float,
    min_cosine: float,
    max_log_zoom: float,
    cell: float,
    margin: float,
) -> Array:
    """The matrix's nine entries and then the numbers of a `Verification`, as one row."""
    xp, moved = namespace(source), apply_matrix(matrix, source)
    inliers = xp.linalg.vector_norm(moved - destination, axis=1) < threshold
    in_overlap = (moved[:, 0] >= 0) & (moved[:, 0] < shape[1]) & (moved[:, 1] >= 0) & (moved[:, 1] < shape[0])

    angle, log_zoom = xp.astype(source_angle, xp.float64), xp.log(xp.astype(zoom, xp.float64))
    along = apply_matrix(matrix, source + xp.stack([xp.cos(angle), xp.sin(angle)], axis=1)) - moved
    across = apply_matrix(matrix, source + xp.stack([-xp.sin(angle), xp.cos(angle)], axis=1)) - moved
    area = along[:, 0] * across[:, 1] - along[:, 1] * across[:, 0]
    # A gradient stays normal to its edge, so it follows the edge's direction rather than its own.
    rotation = xp.atan2(-across[:, 0], across[:, 1]) - xp.astype(destination_angle, xp.float64)
    agree = inliers & (xp.cos(rotation) > min_cosine) & (xp.abs(xp.log(area) / 2 - log_zoom) < max_log_zoom)
    cells = xp.astype(xp.floor(source / cell), xp.int64) % 2**20
    keys = xp.sort(xp.where(agree, cells[:, 0] * 2**20 + cells[:, 1], -1), stable=False)
    supporting = xp.count_nonzero(keys[1:] != keys[:-1]) + xp.astype(keys[0] >= 0, xp.int64)

    still = inliers & (xp.linalg.vector_norm(source - destination, axis=1) < threshold)
    still &= _in_margins(destination, shape[0], margin)
    mean_log_zoom = xp.sum(xp.where(inliers, log_zoom, 0.0)) / xp.sum(xp.astype(inliers, xp.float64))
    numbers = (
        *map(xp.count_nonzero, (inliers, in_overlap)),
        supporting,
        xp.count_nonzero(still),
        mean_log_zoom,
    )
    return xp.concat(
        [xp.reshape(matrix, (9,)), xp.stack([xp.astype(xp.asarray(x), xp.float64) for x in numbers])]
    )


def verify(
    matches: MatchedKeypoints, matrix: Array, shape: tuple[int, int], threshold: float
) -> Verification:
    tolerances = math.cos(_ANGLE_TOLERANCE), math.log(_SCALE_TOLERANCE)
    row = to_numpy(tally_matches(*matches, matrix, shape, threshold, *tolerances, _CELL, _MARGIN))
    return Verification(row[:9].reshape(3, 3), *row[9:].tolist())


def is_overlay(
    found: Verification,
    inliers: Array,
    matches: MatchedKeypoints,
    keypoints: Array,
    shape: tuple[int, int],
    threshold: float,
) -> bool:
    """Whether the inliers only show a date stamp or logo, on an image whose `keypoints` show other detail."""
    if found.still_in_margins < _STAMP_FRACTION * found.inliers:
        return False
    source, destination, inliers, keypoints = to_numpy(
        (matches.source, matches.destination, inliers, keypoints)
    )
    xp, (height, width) = namespace(source), shape
    still = xp.linalg.vector_norm(source - destination, axis=1) < threshold
    marks = destination[inliers & still & _in_margins(destination, height, _MARGIN)]
    columns, rows = (
        xp.unique_values(marks[:, i] * 32 // size).shape[0] / 32 for i, size in enumerate((width, height))
    )
    detail = int(xp.count_nonzero(~_in_margins(keypoints, height, _MARGIN)))
    return detail > MIN_SUPPORT and rows < _STAMP_ROWS and columns < _STAMP_COLUMNS
