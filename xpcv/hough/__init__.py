"""Hough transforms: shapes found by letting edge pixels vote."""

from xpcv.hough._accumulate import Accumulator, accumulate
from xpcv.hough._circles import Circles, circles
from xpcv.hough._generalized import Placements, generalized
from xpcv.hough._lines import Lines, lines
from xpcv.hough._segments import segments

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
