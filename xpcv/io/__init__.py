"""Reading and writing files. The decoders are imported when first needed."""

from xpcv.io.annotations import read_annotations
from xpcv.io.reading import read
from xpcv.io.writing import write

__all__ = ["read", "read_annotations", "write"]
