"""What ImageJ and OME TIFF files say of their axes and voxels."""

from pathlib import Path
from typing import NamedTuple

import tifffile

from xpcv.io._tiff import image_series

_MICRONS = {"nm": 1e-3, "µm": 1.0, "um": 1.0, "micron": 1.0, "\\u00B5m": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}


class StackInfo(NamedTuple):
    """tifffile's `axes`, such as "ZYX", and the `spacing` (dz, dy, dx) in its `unit`, if all three are stated."""

    axes: str
    spacing: tuple[float, ...] | None = None
    unit: str | None = None


def describe_stack(path: Path) -> StackInfo:
    with tifffile.TiffFile(path) as file:
        series = image_series(file)[0]
        if file.is_ome:
            images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
            pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
            sides = [pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"]
            units = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
        else:
            stated = file.imagej_metadata or {}
            sides = [stated.get("spacing"), *(1 / each for each in series.keyframe.resolution[::-1])]
            units = [stated.get(key, stated.get("unit")) for key in ("zunit", "yunit", "unit")]
    if not all(sides) or not all(unit in _MICRONS for unit in units):
        return StackInfo(series.axes)
    spacing = (side * _MICRONS[unit] / _MICRONS[units[2]] for side, unit in zip(sides, units, strict=True))
    return StackInfo(series.axes, tuple(spacing), "µm" if _MICRONS[units[2]] == 1 else units[2])
