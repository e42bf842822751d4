"""Grey, colour spaces and histograms."""

from xpcv.color._convert import convert
from xpcv.color._gray import to_gray
from xpcv.color._histogram import histogram

__all__ = ["convert", "histogram", "to_gray"]
