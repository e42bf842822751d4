"""Still images, written atomically."""

import io
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from xpcv._typing import Array, ArrayLike, HasAlpha, PathLike, ValueRange
from xpcv.backend.alpha import find_alpha
from xpcv.backend.arrays import as_array, is_dask, to_numpy
from xpcv.backend.checks import choice
from xpcv.backend.images import as_stack
from xpcv.backend.storage import atomic_path
from xpcv.color._ranges import image_to_depth, to_opaque_bytes

_JPEG, _JPEG_SIDE = (".jpg", ".jpeg"), 65500
# Pillow's options for the other 8-bit formats.
_PILLOW: dict[str, dict[str, Any]] = {
    ".webp": {"format": "WEBP", "lossless": True, "exact": True},
    ".bmp": {"format": "BMP"},
    ".pgm": {"format": "PPM"},
    ".ppm": {"format": "PPM"},
}
SUFFIXES = (".png", ".tif", ".tiff", ".npy", *_JPEG, *_PILLOW)
DEEP_SUFFIXES = (".png", ".tif", ".tiff", ".npy")  # which hold more than 8 bits


def _png_pixels(image: np.ndarray, value_range: ValueRange) -> np.ndarray:
    """16 bits for whatever needs them. Integers that fit, such as labels, keep their values."""
    if image.dtype in (np.uint8, np.uint16) and value_range is None:
        return image
    if image.dtype.kind in "iu" and value_range is None and image.min() >= 0 and image.max() < 2**16:
        deep = image.dtype.itemsize == 2 or image.max() > 255
        return image.astype(np.uint16 if deep else np.uint8, copy=False)
    if image.dtype.kind == "i" and value_range is None and image.min() < 0:
        raise ValueError(
            f"image has values down to {image.min()}, which PNG cannot hold; pass value_range or use .tif"
        )
    return np.asarray(image_to_depth(image, np.uint16 if image.dtype == np.uint16 else np.uint8, value_range))


def tiff_pixels(image: np.ndarray, value_range: ValueRange) -> np.ndarray:
    return image if value_range is None and image.dtype != bool else _png_pixels(image, value_range)


def _checked(given: ArrayLike, suffix: str, job: str) -> np.ndarray:
    image = to_numpy(as_array(given, "image"))
    single = image.ndim == 2 or (image.ndim == 3 and image.shape[2] <= 4)
    if image.ndim < 2 or image.size == 0 or not (single or suffix in (".tif", ".tiff", ".npy")):
        raise ValueError(f"cannot {job}: image must be (H, W) or (H, W, 1 to 4), got {image.shape}")
    return image


def _save(
    file: BinaryIO, image: np.ndarray, suffix: str, value_range: ValueRange, has_alpha: HasAlpha
) -> None:
    import imagecodecs

    channels = image.shape[-1] if image.ndim > 2 and image.shape[-1] <= 4 else 0
    alpha = channels in (2, 4) and find_alpha(as_stack(image, -1, has_alpha)[0], has_alpha)
    if channels == 1 and suffix != ".npy":
        image = image[..., 0]
    if suffix == ".npy":
        np.save(file, image)
    elif suffix in (".tif", ".tiff"):
        import tifffile

        from xpcv.io._tiff import tiff_layout

        tifffile.imwrite(file, tiff_pixels(image, value_range), **tiff_layout(channels, alpha))
    elif suffix == ".png":
        # Runs of differences between rows: for photos as small as a search for repeats, and far faster.
        png, stored = imagecodecs.PNG, np.ascontiguousarray(_png_pixels(image, value_range))
        file.write(imagecodecs.png_encode(stored, level=1, strategy=png.STRATEGY.RLE, filter=png.FILTER.UP))
    else:
        pixels = image_to_depth(image, np.uint8, value_range)
        if channels in (2, 4) and suffix != ".webp":
            pixels = to_opaque_bytes(pixels, None, alpha)[..., 0 if channels == 2 else slice(None)]
        pixels = np.ascontiguousarray(pixels)
        if suffix in _JPEG:
            if max(pixels.shape) > _JPEG_SIDE:
                raise ValueError(f"image has shape {image.shape}, and JPEG holds sides up to {_JPEG_SIDE}")
            file.write(imagecodecs.jpeg8_encode(pixels, level=95, subsampling="444", optimize=False))
        else:
            from PIL import Image

            Image.fromarray(pixels).save(file, **_PILLOW[suffix])


def write(
    path: PathLike, image: ArrayLike, *, value_range: ValueRange = None, has_alpha: HasAlpha = "auto"
) -> None:
    """Write an image in the format that the suffix names: .png .tif .jpg .webp .bmp .pgm .ppm or .npy.

    TIFF and .npy keep any dtype, and any batch, exactly. PNG keeps integers up to 65,535. Otherwise values
    are scaled from `value_range`. In formats without alpha, transparency shows white.

    Parameters
    ----------
    path : str or path
        The file, which appears only once it is complete.
    image : array, shape (H, W) or (H, W, 1 to 4)
        On any device. A Dask array is computed chunk by chunk into .zarr or a tiled .tif.
    value_range : (float, float), optional
        The values of black and white, for formats that need them. By default the range of an integer dtype,
        or 0 and 1 for floats.
    has_alpha : bool or "auto"
        Whether the last of two or four channels is alpha. TIFF records that, and formats without alpha drop a
        channel that is not. PNG and WebP keep it, though they can only call it alpha.
    """
    suffix = Path(path).suffix.lower()
    if suffix == ".zarr" or is_dask(image):
        if value_range is not None:
            raise ValueError("value_range must be None for chunked files, which keep the values as they are")
        from xpcv.io._chunked import write_chunked  # imports Dask

        return write_chunked(path, cast(Array, image), has_alpha)
    if suffix not in SUFFIXES:
        raise ValueError(f"cannot write {path}: the suffix must be one of {' '.join(SUFFIXES)}")
    pixels = _checked(image, suffix, f"write {path}")
    with atomic_path(path) as temporary, open(temporary, "wb") as file:
        _save(file, pixels, suffix, value_range, has_alpha)


def encode(
    image: ArrayLike, suffix: str, *, value_range: ValueRange = None, has_alpha: HasAlpha = "auto"
) -> bytes:
    """Give the content of the file that `write` would make.

    Parameters
    ----------
    image : array, shape (H, W) or (H, W, 1 to 4)
        On any device.
    suffix : str
        The format, such as ".png" or "jpg".
    value_range : (float, float), optional
        As for `write`.
    has_alpha : bool or "auto"
        As for `write`.

    Returns
    -------
    content : bytes
        What `read` takes.
    """
    suffix = choice("." + str(suffix).lower().removeprefix("."), "suffix", SUFFIXES)
    file = io.BytesIO()
    _save(file, _checked(image, suffix, f"make a {suffix}"), suffix, value_range, has_alpha)
    return file.getvalue()
