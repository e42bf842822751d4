"""Still images, read upright and at full depth."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xpcv._typing import Array, BackendName, PathLike
from xpcv.backend.arrays import as_array, asarray, to_numpy
from xpcv.backend.checks import within_limit
from xpcv.io._tiff import tiff_parts

if TYPE_CHECKING:
    from PIL import ImageFile

SUFFIXES = frozenset(
    ".avif .bmp .gif .jfif .jp2 .jpeg .jpg .npy .pbm .pgm .png .pnm .ppm .tga .tif .tiff .webp".split()  # noqa: SIM905
)
_ORIENTATION_TAG = 274
_pillow_limit = threading.Lock()


def _upright(image: np.ndarray, orientation: object, rows_axis: int = 0) -> np.ndarray:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(rows_axis, rows_axis + 1)
    if orientation in (3, 4, 7, 8):
        image = np.flip(image, rows_axis)
    return np.flip(image, rows_axis + 1) if orientation in (2, 3, 6, 7) else image


def _holds_words(tile: "ImageFile._Tile") -> bool:
    return bool(tile.codec_name == "ppm" and isinstance(tile.args, tuple) and tile.args[1] > 255)


def _read_with_pillow(path: Path) -> np.ndarray:
    import imagecodecs
    from PIL import Image

    with _pillow_limit:  # Pillow's own limit is below the size of a phone's photos
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            opened = Image.open(
                path, formats=["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "TGA"]
            )
        finally:
            Image.MAX_IMAGE_PIXELS = limit
    with opened as file:
        within_limit("XPCV_MAX_PIXELS", file.width * file.height, "its pixel count")
        # Pillow cuts colour of more than 8 bits to 8.
        if file.format == "PNG":
            image = imagecodecs.png_decode(path.read_bytes())
        elif file.format == "JPEG2000":
            image = imagecodecs.jpeg2k_decode(path.read_bytes())
        elif file.format == "PPM" and file.mode == "RGB" and _holds_words(file.tile[0]):
            image = np.fromfile(path, ">u2", file.width * file.height * 3, offset=file.tile[0].offset)
            image = image.reshape(file.height, file.width, 3)
        elif file.mode == "I" and file.format == "PPM":
            image = np.array(file).astype(np.uint16)
        elif file.mode in ("L", "LA", "RGB", "RGBA", "F", "I") or file.mode.startswith("I;16"):
            image = np.array(file)
        else:
            image = np.array(
                file.convert("L" if file.mode == "1" else "RGBA" if file.has_transparency_data else "RGB")
            )
        return _upright(image, file.getexif().get(_ORIENTATION_TAG))


def _read_tiff(path: Path) -> np.ndarray:
    import tifffile

    kinds = tifffile.PHOTOMETRIC
    with tifffile.TiffFile(path) as file:
        parts = tiff_parts(file)
        series, page = parts[0], parts[0].keyframe
        if page.photometric in (kinds.SEPARATED, kinds.CIELAB) or (
            page.photometric == kinds.YCBCR and page.compression != 7
        ):
            return _read_with_pillow(path)
        pixels = len(parts) * series.size / min(4, page.samplesperpixel)
        within_limit("XPCV_MAX_PIXELS", pixels, "its pixel count")
        if len(parts) == 1:
            image, axes = series.asarray(), series.axes
        else:
            image, axes = np.stack([each.asarray() for each in parts]), "I" + series.axes
        if "S" in axes:
            image, axes = np.moveaxis(image, axes.index("S"), -1), axes.replace("S", "")
        if page.photometric == kinds.PALETTE:
            colors = page.colormap.T
            image = (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)[image.astype(np.intp)]
        elif image.dtype.kind in "bu" and page.bitspersample < 8:
            image = image.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
        if page.photometric == kinds.MINISWHITE and image.dtype.kind == "u":
            image = 2 ** max(8, page.bitspersample) - 1 - image
        return _upright(image, page.tags.valueof(_ORIENTATION_TAG), axes.index("Y"))


def _decode(path: Path, signature: bytes) -> np.ndarray:
    if signature == b"\x93NUM":
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        within_limit("XPCV_MAX_PIXELS", mapped.size / 4, "its pixel count")
        return np.array(mapped)
    return (
        _read_tiff(path) if signature in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") else _read_with_pillow(path)
    )


def read(path: PathLike, *, backend: BackendName = "numpy", chunks: int | None = None) -> Array:
    """Read an image, upright and at full depth, as grey, grey and alpha, RGB or RGBA.

    Formats are JPEG, PNG, TIFF, WebP, BMP, GIF, PNM, AVIF, JPEG 2000, TGA and NumPy's .npy. An animation
    gives its first frame. Colour profiles are not applied.

    Parameters
    ----------
    path : str or path
        The file, or a Zarr folder.
    backend : {"numpy", "cupy"}
        The array library of the result.
    chunks : int, optional
        The side of a chunk in pixels. The result is then a Dask array, which a Zarr folder or a TIFF fills
        only as needed. Other formats cannot be read in part, and are read whole.

    Returns
    -------
    image : array, shape (..., H, W) or (..., H, W, C)
        In the file's own dtype. The pages of a TIFF stack come as a batch.
    """
    if chunks is not None or Path(path).suffix.lower() == ".zarr":
        Path(path).stat()
        from xpcv.io._chunked import read_chunked  # imports Dask

        lazy = read_chunked(path, 4096 if chunks is None else chunks, read)
        if chunks is None:
            within_limit("XPCV_MAX_PIXELS", lazy.size / 4, f"the pixel count of {path}")
        return asarray(to_numpy(lazy) if chunks is None else lazy, backend)
    with open(path, "rb") as file:
        signature = file.read(4)
    try:
        image = as_array(_decode(Path(path), signature), "its content")
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each decoder has error types of its own
        raise ValueError(f"cannot read {path}: {error if signature else 'the file is empty'}") from error
    return asarray(np.ascontiguousarray(image), backend)
