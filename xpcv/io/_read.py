"""Still images, read upright and at full depth."""

import io
import math
import os
import re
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


def open_with_pillow(stream: BinaryIO) -> "ImageFile.ImageFile":
    with _pillow_limit:  # Pillow's own limit is below the size of a phone's photos
        from PIL import Image

        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(stream, formats=_PILLOW_FORMATS)
        except Image.UnidentifiedImageError as error:
            stream.seek(4)
            is_heic = stream.read(8) in _HEIC_SIGNATURES
            cause = (
                "it is a HEIC photo; export it as JPEG"
                if is_heic
                else "it is no image in a format that xpcv reads"
            )
            raise ValueError(cause) from error
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _deep_netpbm(content: bytes, file: "ImageFile.ImageFile") -> NDArray | None:
    """The samples as they are stored, if there are over 8 bits of them. Pillow would rescale them."""
    codec, _, offset, options = file.tile[0]
    if file.mode != "I" and not (codec.startswith("ppm") and isinstance(options, tuple) and options[1] > 255):
        return None
    shape, content = (file.height, file.width, 3)[: 2 + (file.mode == "RGB")], content[offset:]
    if codec == "ppm_plain":
        return np.array(re.sub(rb"#.*", b"", content).split()[: math.prod(shape)], np.uint16).reshape(shape)
    return np.frombuffer(content, ">u2", math.prod(shape)).reshape(shape).astype(np.uint16)


def _ends_with_pixels(png: bytes) -> bool:
    """Whether no chunk, such as one of EXIF, follows the pixels. Pillow decodes them to look."""
    at, last = 8, b""
    while (name := png[at + 4 : at + 8]) not in (b"IEND", b""):
        at, last = at + 12 + int.from_bytes(png[at : at + 4], "big"), name
    return last == b"IDAT"


def _pixels(file: "ImageFile.ImageFile", content: bytes, header_size: int) -> NDArray:
    """Pillow cuts colour of more than 8 bits to 8, and copies what it decodes."""
    import imagecodecs

    if file.format == "PNG":
        return imagecodecs.png_decode(content)
    if file.format in ("JPEG", "MPO") and file.mode != "CMYK":
        if content.rfind(b"\xff\xd9", header_size) < 0:  # the decoder would make up the rest
            raise ValueError("it is cut short")
        return imagecodecs.jpeg8_decode(content)
    if file.format in ("JPEG2000", "AVIF"):
        image = (imagecodecs.avif_decode if file.format == "AVIF" else imagecodecs.jpeg2k_decode)(content)
        if file.mode != "CMYK":
            return image
        from xpcv.io._tiff import inks_to_rgb

        return inks_to_rgb(image, np.iinfo(image.dtype).max)
    if file.format == "PPM" and (deep := _deep_netpbm(content, file)) is not None:
        return deep
    if file.mode in ("L", "LA", "RGB", "RGBA", "F", "I") or file.mode.startswith("I;16"):
        return np.array(file)
    return np.array(
        file.convert("L" if file.mode == "1" else "RGBA" if file.has_transparency_data else "RGB")
    )


def _read_with_pillow(stream: BinaryIO, indices: bool) -> NDArray:
    from PIL import Image

    with open_with_pillow(stream) as file:
        header_size = stream.tell()
        within_limit("XPCV_MAX_PIXELS", file.width * file.height, "its pixel count")
        # The further frames of a phone's JPEG are previews and depth maps.
        if file.format != "MPO" and getattr(file, "is_animated", False):
            raise ValueError("it is an animation; read its frames with io.read_frames")
        stream.seek(0)
        content = stream.read()
        image = np.array(file) if indices and file.mode == "P" else _pixels(file, content, header_size)
        is_known = file.format == "PNG" and _ends_with_pixels(content)
        return upright(
            image, (Image.Image.getexif(file) if is_known else file.getexif()).get(ORIENTATION_TAG)
        )


def _signature(path: PathLike) -> bytes:
    with open(path, "rb") as file:
        return file.read(4)


def is_tiff(path: Path) -> bool:
    return path.is_file() and _signature(path) in _TIFF_SIGNATURES


def _decode(stream: BinaryIO, indices: bool) -> NDArray:
    if not (signature := stream.read(4)):
        raise ValueError("the file is empty")
    stream.seek(0)
    if signature == b"\x93NUM":
        npy = np.lib.format
        header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        within_limit("XPCV_MAX_PIXELS", pixel_count(header(stream)[0]), "its pixel count")
        stream.seek(0)
        return np.load(stream, allow_pickle=False)
    if signature in _TIFF_SIGNATURES:
        from xpcv.io._tiff import read_tiff

        if (image := read_tiff(stream, indices=indices)) is not None:
            return image
    return _read_with_pillow(stream, indices)


def _read_stream(stream: BinaryIO, name: PathLike, indices: bool = False) -> NDArray:
    try:
        return np.ascontiguousarray(as_array(_decode(stream, indices), "its content"))
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each decoder has error types of its own
        raise ValueError(f"cannot read {name}: {error}") from error


def read_file(path: PathLike, *, indices: bool = False) -> NDArray:
    """`indices` gives those of a palette, as a label image has them, in place of its colours."""
    with open(path, "rb") as stream:
        return _read_stream(stream, path, indices)


def _read_content(content: object) -> NDArray:
    if not isinstance(content, bytes | bytearray | memoryview):
        raise TypeError(f"path must be a path, bytes or a binary file, got {type(content).__name__}")
    return _read_stream(io.BytesIO(content), "the bytes given")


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
        The file or its content, or a Zarr folder.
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
    if chunks is not None or os.fspath(path).rstrip("/\\").lower().endswith(".zarr"):
        Path(path).stat()
        from xpcv.io._chunked import read_chunked  # imports Dask

        lazy = read_chunked(path, 4096 if chunks is None else chunks, read)
        if chunks is None:
            within_limit("XPCV_MAX_PIXELS", pixel_count(lazy.shape), f"the pixel count of {path}")
        return asarray(to_numpy(lazy) if chunks is None else lazy, backend)
    return asarray(read_file(path), backend)
