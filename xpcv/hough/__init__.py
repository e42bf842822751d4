"""Hough transforms: shapes found by letting edge pixels vote."""

from xpcv.hough.rings import Circles, circles
from xpcv.hough.straight import Lines, lines
from xpcv.hough.stretches import segments
from xpcv.hough.templates import Placements, generalized
from xpcv.hough.voting import Accumulator, accumulate

__all__ = [
    "Accumulator",
    "Circles",
    "Lines",
    "Placements",
    "accumulate",
    "circles",
    "generalized",
    "lines",
    "segments",
]
