"""Grey, colour spaces, histograms and tone."""

from xpcv.color._clahe import clahe
from xpcv.color._convert import convert
from xpcv.color._gray import to_gray
from xpcv.color._histogram import histogram
from xpcv.color._tone import equalize, gamma, match_histogram, stretch

__all__ = ["clahe", "convert", "equalize", "gamma", "histogram", "match_histogram", "stretch", "to_gray"]
