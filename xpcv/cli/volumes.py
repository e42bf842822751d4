"""Measuring a stack."""

from pathlib import Path

import xpcv
from xpcv._typing import Array
from xpcv.backend.checks import integer
from xpcv.cli.reports import complain
from xpcv.io._read import is_tiff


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


def measure_volume(
    v: Array, spacing: tuple[float, ...], *, is_labels: bool, dark: bool, split: bool
) -> dict[str, Array]:
    if is_labels:
        return xpcv.volume.measure(v, spacing=spacing)
    found = xpcv.volume.objects(-1.0 * v if dark else v, split=split, spacing=spacing)
    return xpcv.volume.measure(found, v, spacing=spacing)
