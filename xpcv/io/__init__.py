"""Reading and writing files. The decoders are imported when first needed."""

from xpcv.io.reading import read
from xpcv.io.writing import write

__all__ = ["read", "write"]
