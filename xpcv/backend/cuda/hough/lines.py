"""Launchers that prepare the accumulator's peaks and select among the fitted lines."""

from typing import TYPE_CHECKING

from xpcv._typing import Array
from xpcv.backend.cuda.common.launcher import blocks, empty, launch
from xpcv.backend.cuda.hough.line_fitting import SAMPLES

if TYPE_CHECKING:
    from xpcv.hough._line_fitting import Candidates
    from xpcv.hough._lines import Selection


def excess_votes(votes: Array, around: int) -> Array:
    images, angles, bins = votes.shape
    out, grid = empty(votes.shape, "float32", votes), images * angles * blocks(bins, 256)
    launch("hough.lines.subtract_surroundings", grid, 256, votes, bins, around, out, shared=1024 + 8 * around)
    return out


def select_lines(
    votes: Array, found: "Candidates", min_distance: float, min_cosine: float, rule: "Selection"
) -> tuple[Array, ...]:
    images, count = votes.shape
    words, lines = blocks(count, 32), (found.rho, found.theta, votes)
    masks = empty((images, words, SAMPLES + 1, count), "uint32", votes)
    grid = images * words * blocks(count, 128)
    launch(
        "hough.lines.compare_lines", grid, 128, *lines, found.samples, count, min_distance, min_cosine, masks
    )
    out = [empty(votes.shape, dtype, votes) for dtype in ("float64", "float64", "int32")]
    out.append(empty(images, "int32", votes))
    evidence = found.background, found.solid, masks, count, tuple(rule)
    launch("hough.lines.settle_lines", images, 512, *lines, *evidence, *out, shared=8 * words)
    return tuple(out)
