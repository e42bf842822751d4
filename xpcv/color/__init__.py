"""Grey, colour spaces and histograms."""

from xpcv.color.counting import histogram
from xpcv.color.intensity import to_gray
from xpcv.color.spaces import convert

__all__ = ["convert", "histogram", "to_gray"]
