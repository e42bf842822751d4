"""Measuring a stack."""

import math
from pathlib import Path

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import integer
from xpcv.backend.dtypes import finite
from xpcv.cli.reports import complain
from xpcv.io._read import is_tiff

_MOST_OBJECTS = 0.75  # of a volume; equal balls pack no closer


def _metadata(source: Path) -> tuple[str, tuple[float, ...] | None, str | None]:
    from xpcv.io._tiff import microscope_metadata

    return microscope_metadata(source) if is_tiff(source) else ("", None, None)


def is_stack(source: Path, image: Array) -> bool:
    """Whether a file holds more than one image, and not merely its channels."""
    return _metadata(source)[0] != "CYX" and (image.ndim > 3 or (image.ndim == 3 and image.shape[2] > 4))


def as_volume(
    source: Path, stack: Array, channel: int | None, spacing: str | None
) -> tuple[Array, tuple[float, ...], str | None]:
    """One channel as (D, H, W), a voxel's (dz, dy, dx), and their unit unless the user gave them."""
    axes, sides, unit = _metadata(source)
    if axes in ("ZCYX", "CZYX"):
        if channel is None:
            raise ValueError(f"{source} has several channels; choose one with --channel")
        index = integer(channel, "--channel", most=stack.shape[axes.index("C")] - 1)
        stack = stack[index] if axes[0] == "C" else stack[:, index]
    elif channel and stack.ndim == 3:
        raise ValueError(f"--channel is {channel}, but {source} has only channel 0")
    if stack.ndim != 3 or "T" in axes:
        raise ValueError(
            f"{source} has the axes {axes or '?'} and shape {stack.shape}, so it is no single z-stack"
        )
    if spacing is not None:
        try:
            dz, dy, dx = map(float, spacing.split(","))
        except ValueError:
            raise ValueError(f"--spacing must be dz,dy,dx, got {spacing!r}") from None
        return stack, (dz, dy, dx), None
    if sides is None or len(sides) < 3:
        complain(f"{source} states no spacing, so it is measured in voxels; pass --spacing dz,dy,dx")
        return stack, (1.0, 1.0, 1.0), "voxel"
    return stack, sides[::-1], unit


def _are_dark(v: Array) -> bool:
    """Whether what is bright fills too much of the slices to be objects."""
    from xpcv.volume._objects import plane_levels

    xp = namespace(v)
    values = finite(xp.astype(v[None, ...], xp.float32))
    bright = xpcv.volume.threshold(xpcv.volume.gaussian(values - plane_levels(values, 1, 0.5), 1))
    return int(xp.count_nonzero(bright)) > _MOST_OBJECTS * math.prod(v.shape)


def measure_volume(
    v: Array, spacing: tuple[float, ...], *, is_labels: bool, polarity: str, split: bool
) -> tuple[dict[str, Array], str | None]:
    """The table, and what the objects were taken to be."""
    xp = namespace(v)
    if is_labels:
        is_mask = xp.all((v == 0) | (v == xp.max(v)))
        return xpcv.volume.measure(v != 0 if is_mask else v, spacing=spacing), None
    dark = _are_dark(v) if polarity == "auto" else polarity == "dark"
    found = xpcv.volume.objects(-xp.astype(v, xp.float32) if dark else v, split=split, spacing=spacing)
    return xpcv.volume.measure(found, v, spacing=spacing), "dark" if dark else "bright"
