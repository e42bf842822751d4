"""The launcher that checks a transform against matched keypoints."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch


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
    total = source.shape[0]
    table, out = empty(2 * total, "uint64", source), empty(14, "float64", source)
    matches = source, destination, source_scale, destination_scale, source_angle, destination_angle, total
    limits = threshold, min_cosine, max_log_zoom, cell
    launch("register.verification.tally_in_block", 1, 256, *matches, matrix, *shape, *limits, table, out)
    return out
