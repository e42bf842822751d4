"""Measuring a stack."""

from pathlib import Path

import xpcv
from xpcv._typing import Array
from xpcv.cli.reports import complain


def is_stack(image: Array) -> bool:
    return image.ndim > 3 or (image.ndim == 3 and image.shape[2] > 4)


def spacing_of(source: Path, stack: Array, given: str | None) -> tuple[tuple[float, ...], str | None]:
    """A voxel's sides and their unit. A stack whose axes are not z, y and x is refused."""
    from xpcv.io._stacks import StackInfo, describe_stack

    info = describe_stack(source) if source.suffix.lower() in (".tif", ".tiff") else StackInfo("ZYX")
    if stack.ndim != 3 or set(info.axes) & set("CT"):
        raise ValueError(
            f"{source} has the axes {info.axes} and shape {stack.shape}; save one channel and time as a z-stack"
        )
    if given is not None:
        try:
            dz, dy, dx = map(float, given.split(","))
        except ValueError:
            raise ValueError(f"--spacing must be dz,dy,dx, got {given!r}") from None
        return (dz, dy, dx), None
    if info.spacing is None:
        complain(f"{source} states no spacing, so it is measured in voxels; pass --spacing dz,dy,dx")
    return info.spacing or (1.0, 1.0, 1.0), info.unit or "voxel"


def measure_stack(
    stack: Array, spacing: tuple[float, ...], *, is_labels: bool, dark: bool, split: bool
) -> dict[str, Array]:
    if is_labels:
        return xpcv.volume.measure(stack, spacing=spacing)
    found = xpcv.volume.objects(-1.0 * stack if dark else stack, split=split, spacing=spacing)
    return xpcv.volume.measure(found, stack, spacing=spacing)
