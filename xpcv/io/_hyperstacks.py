"""Microscopes' TIFF files: their axes of time, depth and channels, and writing results that keep them."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray

from xpcv.backend.storage import atomic_path
from xpcv.io._read import is_tiff, read_file
from xpcv.io._tiff import image_series, ome_pixels

_IMAGEJ = ("unit", "yunit", "zunit", "spacing", "finterval", "tunit", "fps", "mode")
_OME = ("PhysicalSize", "TimeIncrement")


class Calibration(NamedTuple):
    """The `axes` before a file's Y and X, and tifffile's `options` and `metadata` for their steps."""

    axes: str
    options: dict[str, object]
    metadata: Mapping[str, object]

    @property
    def time_axis(self) -> int:
        """Without a T, the slices are the frames: many programs label every stack so."""
        return self.axes.index("T") if "T" in self.axes else max(self.axes.find("Z"), 0)


def read_calibration(path: Path) -> Calibration | None:
    """None unless the file is one ImageJ or OME series, or names several of the axes T, Z and C."""
    if not is_tiff(path):
        return None
    try:
        with tifffile.TiffFile(path) as file:
            series, *others = image_series(file)
            axes = series.axes.replace("S", "").removesuffix("YX")
            if others or (file.is_ome and not set(axes) <= set("TZC")):
                return None
            if file.is_ome:
                stated = {key: value for key, value in ome_pixels(file).items() if key.startswith(_OME)}
                return Calibration(axes, {"ome": True, "bigtiff": True}, stated)
            if (imagej := file.imagej_metadata) is not None:
                stated = {key: imagej[key] for key in _IMAGEJ if key in imagej}
                # A description must be ASCII.
                stated |= {key: x.replace("µ", "\\u00B5") for key, x in stated.items() if isinstance(x, str)}
                options = {"imagej": True, "resolution": series.keyframe.resolution}
                return Calibration(axes if set(axes) <= set("TZC") else "T", options, stated)
    except Exception as error:  # each decoder has error types of its own
        raise ValueError(f"cannot read {path}: {error}") from error
    return Calibration(axes, {"bigtiff": True}, {}) if len(axes) > 1 and set(axes) <= set("TZC") else None


def hyperstack_frames(path: Path, calibration: Calibration) -> NDArray:
    """As (T, H, W, C), if its other axis is of channels."""
    axes, stack = calibration.axes, read_file(path)
    if len(axes) != 2 or "C" not in axes or stack.ndim != 4 or stack.shape[axes.index("C")] > 4:
        raise ValueError(
            f"{path} has the axes {axes}YX and shape {stack.shape}, but a frame is one plane of up to "
            "four channels; save one channel, or one slice or projection"
        )
    return np.moveaxis(stack, axes.index("C"), -1)


def write_calibrated(
    path: Path, pages: NDArray | Iterator[NDArray], shape: tuple[int, ...], dtype: np.dtype, like: Calibration
) -> None:
    """`shape` has the axes of `like`, then the height, the width and perhaps colours."""
    samples = shape[len(like.axes) + 2 :]
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            pages,
            shape=shape,
            dtype=dtype,
            photometric="rgb" if samples in ((3,), (4,)) else "minisblack",
            planarconfig="contig" if samples else None,
            metadata={**like.metadata, "axes": like.axes + "YX" + "S" * len(samples)},
            **like.options,
        )


def write_time_points(path: Path, points: Iterator[NDArray], count: int, like: Calibration) -> None:
    """Each of `count` points has the axes of `like` but for time. They are streamed if time leads."""
    first = next(points)
    points, page = itertools.chain([first], points), first.shape[len(like.axes) - 1 :]
    if like.time_axis:
        whole = np.stack(list(points), axis=like.time_axis)
        write_calibrated(path, whole, whole.shape, whole.dtype, like)
    else:
        pages = itertools.chain.from_iterable(point.reshape(-1, *page) for point in points)
        write_calibrated(path, pages, (count, *first.shape), first.dtype, like)
