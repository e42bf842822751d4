"""The launcher of the point tracker."""

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import empty, launch

_SHARED_BYTES = 48 * 1024


def refine_tracks(
    first: Array,
    second: Array,
    owners: Array,
    points: Array,
    guesses: Array,
    floors: Array,
    radius: int,
    iterations: int,
    tolerance: float,
    min_gain: float,
    lost_gain: float,
) -> tuple[Array, Array]:
    if (room := 4 * (2 * radius + 3) ** 2) > _SHARED_BYTES:
        return NotImplemented
    out = empty(points.shape, "float32", points), empty(points.shape[0], "bool", points)
    inputs, options = (
        (first, second, owners, points, guesses, floors),
        (radius, iterations, tolerance, min_gain, lost_gain),
    )
    launch(
        "flow.track.refine_points",
        points.shape[0],
        32,
        *inputs,
        *out,
        *first.shape[1:],
        *options,
        shared=room,
    )
    return out
