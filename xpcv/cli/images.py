"""Reading, showing and writing images of any depth, with or without alpha."""

from collections.abc import Iterable
from pathlib import Path

import xpcv
from xpcv._typing import Array, BackendName, HasAlpha
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import dtype_name, namespace
from xpcv.backend.dtypes import cast, working_dtype

EXACT_SUFFIXES = (".tif", ".tiff", ".npy", ".zarr")


def alpha_of(*files: tuple[Path, Array]) -> HasAlpha:
    """What the files of these images declare of a second or fourth channel, if they agree."""
    from xpcv.io._read import declared_alpha

    declared = {declared_alpha(path) for path, image in files if image.shape[2:] in ((2,), (4,))}
    return declared.pop() if len(declared) == 1 else "auto"


def read_image(path: Path, backend: BackendName, chunks: int | None = None) -> Array:
    """One image. A file that holds a stack of them is refused."""
    image = xpcv.io.read(path, backend=backend, chunks=chunks)
    if image.ndim != 2 and (image.ndim != 3 or image.shape[2] > 4):
        raise ValueError(
            f"{path} has shape {image.shape}, which is not one image; use the Python API for stacks"
        )
    return image


def display_range(image: Array, has_alpha: HasAlpha = "auto") -> tuple[float, float] | None:
    """The black and white that make a 12-bit or float file visible, despite a hot pixel or a pedestal."""
    from xpcv.color._contrast import measure_contrast
    from xpcv.color._ranges import finite_extremes

    if dtype_name(image.dtype) in ("uint8", "bool"):
        return None
    xp, alpha = namespace(image), image.ndim == 3 and find_alpha(image[None, ...], has_alpha)
    colors = image[..., :-1] if alpha else image
    if alpha and xp.any(shown := cast(image[..., -1:], xp.float32) > 0):
        colors = xp.where(shown, cast(colors, working_dtype(colors)), xp.nan)
    planes = xp.moveaxis(xp.reshape(colors, (*image.shape[:2], -1)), -1, 0)
    contrast = measure_contrast(xp.astype(planes, xp.float32))
    low, high = float(xp.min(contrast.low)), float(xp.max(contrast.high))
    least, greatest = map(float, finite_extremes(colors))
    black = least if low - least <= high - low else low
    white = greatest if greatest - high <= high - low else high
    if 0 < black <= white / 2:
        black = 0.0
    return (black, white) if white > black else (0.0, max(abs(white), 1.0))


def displayable(image: Array, has_alpha: HasAlpha) -> Array:
    """The image in 8 bits and without alpha, to draw on."""
    from xpcv.color._ranges import to_opaque_bytes

    stack = image if image.ndim == 3 else image[..., None]
    return to_opaque_bytes(stack, display_range(image, has_alpha), has_alpha)


def output_range(
    images: Iterable[Array], target: Path, has_alpha: HasAlpha = "auto"
) -> tuple[float, float] | None:
    """A `value_range` for images that the format of `target` would refuse, or show nearly black."""
    suffix, ranges, top = target.suffix.lower(), [], 1.0
    for image in images:
        dtype = dtype_name(image.dtype)
        if suffix in EXACT_SUFFIXES or dtype in ("uint8", "bool") or (dtype, suffix) == ("uint16", ".png"):
            return None
        top = 65535.0 if dtype == "uint16" else 1.0 if dtype.startswith("float") else 0.0
        ranges.append(display_range(image, has_alpha) or (0.0, 1.0))
    black, white = min(each[0] for each in ranges), max(each[1] for each in ranges)
    # Floats may overshoot a little, as cubic warps make them.
    return None if black >= -top / 4 and top / 4 < white <= 1.25 * top else (black, white)


def write_image(target: Path, image: Array, has_alpha: HasAlpha) -> None:
    """Write an image in its own values where the format holds them, and visibly where it does not."""
    xpcv.io.write(target, image, value_range=output_range([image], target, has_alpha), has_alpha=has_alpha)


def names_tiff(target: Path) -> bool:
    return target.suffix.lower() in (".tif", ".tiff") and not target.is_dir()
