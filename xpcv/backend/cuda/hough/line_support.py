"""Launchers that follow candidate lines across an edge image."""

from xpcv._typing import Array
from xpcv.backend.constants import table
from xpcv.backend.cuda.common.launcher import BLOCK, blocks, empty, launch, zeros

_PIECE, _SAMPLES = 32, 8


def follow_lines(
    codes: Array, steep: Array, intercept: Array, slope: Array, reaches: tuple[int, ...], spread: int
) -> tuple[Array, Array]:
    (count, height, width), lines = codes.shape, steep.shape[1]
    fills = empty((count, lines, blocks(max(height, width), _PIECE)), "uint8", codes)
    fits = empty((count, lines, 2 + len(reaches)), "float64", codes)
    samples = empty((count, lines, _SAMPLES, 2), "float64", codes)
    inputs = codes, steep, intercept, slope, table(reaches, "int64", codes), len(reaches), spread
    launch(
        "hough.line_support.follow_tracks",
        count * lines,
        (32, _SAMPLES),
        *inputs,
        lines,
        height,
        width,
        fills,
        fits,
        samples,
    )
    return fits, samples


def drop_borrowers(alive: Array, equations: Array, samples: Array, distance: float, cosine: float) -> Array:
    borrowed, out = zeros(alive.shape, "uint8", alive), empty(alive.shape, "bool", alive)
    arguments = alive, equations, samples, borrowed, out, alive.shape[1], distance, cosine
    launch("hough.line_support.settle_lines", alive.shape[0], BLOCK, *arguments)
    return out
