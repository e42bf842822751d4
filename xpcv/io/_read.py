"""Still images, read upright and at full depth."""

import math
import os
import re
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Array, BackendName, HasAlpha, PathLike
from xpcv.backend.arrays import as_array, asarray, to_numpy
from xpcv.backend.checks import within_limit
from xpcv.io._orientation import ORIENTATION_TAG, upright

if TYPE_CHECKING:
    from PIL import ImageFile

SUFFIXES = frozenset(
    ".avif .bmp .gif .jfif .jp2 .jpeg .jpg .npy .pbm .pgm .png .pnm .ppm .tga .tif .tiff .webp".split()  # noqa: SIM905
)
_PILLOW_FORMATS = "JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "TGA"
_TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_HEIC_SIGNATURES = tuple(
    b"ftyp" + brand for brand in (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
)

_pillow_limit = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from a thread that it lacks
    os.register_at_fork(
        before=_pillow_limit.acquire,
        after_in_parent=_pillow_limit.release,
        after_in_child=_pillow_limit.release,
    )


def pixel_count(shape: tuple[int, ...]) -> int:
    return math.prod(shape[:-1] if len(shape) > 2 and shape[-1] <= 4 else shape)


def open_with_pillow(path: Path) -> "ImageFile.ImageFile":
    with _pillow_limit:  # Pillow's own limit is below the size of a phone's photos
        from PIL import Image

        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path, formats=_PILLOW_FORMATS)
        except Image.UnidentifiedImageError as error:
            with path.open("rb") as file:
                is_heic = file.read(12)[4:] in _HEIC_SIGNATURES
            cause = (
                "it is a HEIC photo; export it as JPEG"
                if is_heic
                else "it is no image in a format that xpcv reads"
            )
            raise ValueError(cause) from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _deep_netpbm(path: Path, file: "ImageFile.ImageFile") -> NDArray | None:
    """The samples as they are stored, if there are over 8 bits of them. Pillow would rescale them."""
    codec, _, offset, options = file.tile[0]
    if file.mode != "I" and not (codec.startswith("ppm") and isinstance(options, tuple) and options[1] > 255):
        return None
    shape, content = (file.height, file.width, 3)[: 2 + (file.mode == "RGB")], path.read_bytes()[offset:]
    if codec == "ppm_plain":
        return np.array(re.sub(rb"#.*", b"", content).split()[: math.prod(shape)], np.uint16).reshape(shape)
    return np.frombuffer(content, ">u2", math.prod(shape)).reshape(shape).astype(np.uint16)


def _read_with_pillow(path: Path, indices: bool) -> NDArray:
    import imagecodecs
    from PIL import Image

    with open_with_pillow(path) as file:
        within_limit("XPCV_MAX_PIXELS", file.width * file.height, "its pixel count")
        # The further frames of a phone's JPEG are previews and depth maps.
        if file.format != "MPO" and getattr(file, "is_animated", False):
            raise ValueError("it is an animation; read its frames with io.read_frames")
        image, exif = None, None
        # Pillow cuts colour of more than 8 bits to 8.
        if indices and file.mode == "P":
            image = np.array(file)
        elif file.format == "PNG":
            content = path.read_bytes()
            image = imagecodecs.png_decode(content)
            if not re.search(rb"eXIf|Raw profile type|XML:com.adobe.xmp", content):
                exif = Image.Exif()  # Pillow would decode the pixels again to look behind them
        elif file.format in ("JPEG2000", "AVIF"):
            image = (imagecodecs.avif_decode if file.format == "AVIF" else imagecodecs.jpeg2k_decode)(
                path.read_bytes()
            )
            if file.mode == "CMYK":
                from xpcv.io._tiff import inks_to_rgb

                image = inks_to_rgb(image, np.iinfo(image.dtype).max)
        elif file.format == "PPM":
            image = _deep_netpbm(path, file)
        if image is None and (
            file.mode in ("L", "LA", "RGB", "RGBA", "F", "I") or file.mode.startswith("I;16")
        ):
            image = np.array(file)
        elif image is None:
            image = np.array(
                file.convert("L" if file.mode == "1" else "RGBA" if file.has_transparency_data else "RGB")
            )
        return upright(image, (file.getexif() if exif is None else exif).get(ORIENTATION_TAG))


def _signature(path: PathLike) -> bytes:
    with open(path, "rb") as file:
        return file.read(4)


def is_tiff(path: Path) -> bool:
    return path.is_file() and _signature(path) in _TIFF_SIGNATURES


def _decode(path: Path, signature: bytes, indices: bool) -> NDArray:
    if signature == b"\x93NUM":
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        within_limit("XPCV_MAX_PIXELS", pixel_count(mapped.shape), "its pixel count")
        return np.array(mapped)
    if signature in _TIFF_SIGNATURES:
        from xpcv.io._tiff import read_tiff

        if (image := read_tiff(path, indices=indices)) is not None:
            return image
    return _read_with_pillow(path, indices)


def read_file(path: PathLike, *, indices: bool = False) -> NDArray:
    """`indices` gives those of a palette, as a label image has them, in place of its colours."""
    signature = _signature(path)
    try:
        return np.ascontiguousarray(as_array(_decode(Path(path), signature, indices), "its content"))
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each decoder has error types of its own
        raise ValueError(f"cannot read {path}: {error if signature else 'the file is empty'}") from error


def _read_content(content: object) -> NDArray:
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"path must be a path, bytes or a binary file, got {type(content).__name__}")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "image")).write_bytes(content)
        try:
            return read_file(path)
        except ValueError as error:
            raise ValueError(str(error).replace(str(path), "the bytes given")) from error


def declared_alpha(path: Path) -> HasAlpha:
    """Whether the last of two or four channels is alpha, if the file's format says."""
    if path.is_dir() or (signature := _signature(path)) == b"\x93NUM":
        return "auto"
    if signature not in _TIFF_SIGNATURES:
        return True
    import tifffile

    from xpcv.io._tiff import declares_alpha, image_series

    with tifffile.TiffFile(path) as file:
        return declares_alpha(image_series(file)[0].keyframe)


def read(
    path: PathLike | bytes | BinaryIO, *, backend: BackendName = "numpy", chunks: int | None = None
) -> Array:
    """Read an image, upright and at full depth, as grey, grey and alpha, RGB or RGBA.

    Formats are JPEG, PNG, TIFF, WebP, BMP, GIF, PNM, AVIF, JPEG 2000, TGA and NumPy's .npy. An animation
    is refused; `read_frames` reads it. Colour profiles are not applied.

    Parameters
    ----------
    path : str, path, bytes or binary file
        The file or its content, or a Zarr folder. Content passes through a temporary file.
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
    if not isinstance(path, str | os.PathLike):
        if chunks is not None:
            raise ValueError("chunks must be None unless the file is given by its path")
        return asarray(_read_content(path.read() if hasattr(path, "read") else path), backend)
    if chunks is not None or Path(path).suffix.lower() == ".zarr":
        Path(path).stat()
        from xpcv.io._chunked import read_chunked  # imports Dask

        lazy = read_chunked(path, 4096 if chunks is None else chunks, read)
        if chunks is None:
            within_limit("XPCV_MAX_PIXELS", pixel_count(lazy.shape), f"the pixel count of {path}")
        return asarray(to_numpy(lazy) if chunks is None else lazy, backend)
    return asarray(read_file(path), backend)
