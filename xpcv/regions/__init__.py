"""Connected regions."""

from xpcv.regions.components import label

__all__ = ["label"]
