"""The launcher that follows candidate lines across an edge image."""

from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import Argument, blocks, empty, launch

PIECE, SAMPLES = 32, 8


def fit_peaks(
    codes: Array,
    votes: Array,
    peaks: Array,
    starts: Array,
    beside: tuple[int, int],
    tolerances: tuple[int, ...],
    spread: int,
) -> tuple[Array, ...]:
    (images, height, width), count = codes.shape, peaks.shape[1]
    fills = empty((images, count, blocks(max(height, width), PIECE)), "uint8", codes)
    steep, columns = empty(peaks.shape, "bool", codes), empty((7, images, count), "float64", codes)
    samples = empty((images, count, SAMPLES, 2), "float64", codes)
    inputs: tuple[Argument, ...] = (
        codes,
        height,
        width,
        votes,
        *votes.shape[1:],
        peaks,
        count,
        starts,
        *beside,
    )
    rounds = table(tolerances, "int64", codes), len(tolerances), spread
    outputs = fills, steep, columns, samples
    launch("hough.line_fitting.follow_tracks", images * count, (32, SAMPLES), *inputs, *rounds, *outputs)
    return steep, *namespace(codes).unstack(columns), samples
