"""Hough transforms: shapes found by letting edge pixels vote."""

from xpcv.hough.straight import Lines, lines
from xpcv.hough.stretches import segments
from xpcv.hough.voting import Accumulator, accumulate

__all__ = ["Accumulator", "Lines", "accumulate", "lines", "segments"]
