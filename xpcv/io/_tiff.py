"""TIFF files: which pages are the image, and what their samples mean."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from xpcv.backend.checks import within_limit
from xpcv.io._orientation import ORIENTATION_TAG, upright

_NO_DATA_TAG = 42113  # GDAL's
_ASSOCIATED, _UNASSOCIATED = 1, 2
_KINDS = tifffile.PHOTOMETRIC
_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9} | dict.fromkeys(("µm", "um", "micron"), 1e-6)


def _is_preview(page: tifffile.TiffPage, full: tifffile.TiffPage) -> bool:
    """A thumbnail, level or mask: flagged as one, or far smaller in the same proportions."""
    zoom = page.imagewidth / full.imagewidth
    return bool(page.subfiletype & 0b101) or (
        zoom <= 2 / 3 and abs(zoom * full.imagelength - page.imagelength) <= 1
    )


def image_series(file: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The series of an open TIFF that make up its image: several, if a stack was saved page by page."""
    # After the last page that it could reach, a whole file points to no further one.
    file.filehandle.seek(file.pages.next_page_offset)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise ValueError(f"it is cut short or damaged after page {len(file.pages)}")
    main = max(file.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    parts = []
    for series in file.series:
        if (series.shape, series.dtype) == (main.shape, main.dtype):
            parts.append(series)
        elif not _is_preview(series.keyframe, main.keyframe):
            pages = (
                f"page {each.keyframe.index + 1} starts {each.dtype} of shape {each.shape}"
                for each in (main, series)
            )
            raise ValueError(f"its pages make no single stack: {' and '.join(pages)}")
    return parts


def declares_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] in (_ASSOCIATED, _UNASSOCIATED)


def stores_final_values(page: tifffile.TiffPage) -> bool:
    """Whether decoding and `mark_missing` are all that the page needs."""
    plain = page.photometric in (_KINDS.MINISBLACK, _KINDS.RGB) or (
        page.photometric == _KINDS.YCBCR and page.compression == 7
    )
    turned = page.tags.valueof(ORIENTATION_TAG, 1) != 1
    return plain and not turned and page.bitspersample >= 8 and _ASSOCIATED not in page.extrasamples


def no_data_value(page: tifffile.TiffPage) -> float | None:
    """The value that marks missing pixels. Bytes, and black in unsigned types, are images as they are."""
    text = page.tags.valueof(_NO_DATA_TAG)
    if text is None or page.bitspersample <= 8:
        return None
    value = float(text.replace(",", "."))
    return None if value == 0 and page.dtype.kind == "u" else value


def mark_missing(image: NDArray, value: float | None) -> NDArray:
    if value is None:
        return image
    floats = image.astype(np.promote_types(image.dtype, np.float32), copy=False)
    with np.errstate(over="ignore"):
        return np.where(floats == floats.dtype.type(value), np.nan, floats)


def _like(values: NDArray, dtype: np.dtype) -> NDArray:
    return (values if dtype.kind == "f" else np.rint(np.minimum(values, np.iinfo(dtype).max))).astype(dtype)


def inks_to_rgb(inks: NDArray, full: float) -> NDArray:
    """Cyan, magenta, yellow and black, each up to `full`, as RGB of the same dtype."""
    left = full - inks.astype(np.float32)
    return _like(left[..., :3] * left[..., 3:4] / full, inks.dtype)


def _interpret(image: NDArray, page: tifffile.TiffPage) -> NDArray:
    """Samples, which are last if there are several, as grey or RGB and then any that are extra."""
    full = 1 if image.dtype.kind == "f" else 2 ** max(8, page.bitspersample) - 1
    if image.dtype.kind in "bu" and page.bitspersample < 8 and page.photometric != _KINDS.PALETTE:
        image = image.astype(np.uint8) * np.uint8(255 // (2**page.bitspersample - 1))
    if (
        page.photometric in (_KINDS.MINISBLACK, _KINDS.RGB, _KINDS.YCBCR)
        and _ASSOCIATED not in page.extrasamples
    ):
        return image
    samples = image if page.samplesperpixel > 1 else image[..., None]
    colors, extra = np.split(samples, [samples.shape[-1] - len(page.extrasamples)], axis=-1)
    if _ASSOCIATED in page.extrasamples:
        alpha = extra[..., page.extrasamples.index(_ASSOCIATED), None]
        colors = _like(
            colors * np.divide(full, alpha, out=np.zeros(alpha.shape), where=alpha > 0), image.dtype
        )
    if page.photometric == _KINDS.PALETTE:
        table = page.colormap.T
        colors = (table >> 8 if table.max() > 255 else table).astype(np.uint8)[colors[..., 0].astype(np.intp)]
    elif page.photometric == _KINDS.SEPARATED and colors.shape[-1] == 4:
        colors = inks_to_rgb(colors, full)
    elif page.photometric == _KINDS.MINISWHITE and image.dtype.kind == "u":
        colors = full - colors
    image = np.concatenate([colors, extra], axis=-1)
    return image[..., 0] if image.shape[-1] == 1 else image


def read_tiff(stream: BinaryIO, *, indices: bool = False) -> NDArray | None:
    """None for a single page in colours that only Pillow converts. `indices` leaves a palette unapplied."""
    with tifffile.TiffFile(stream) as file:
        parts = image_series(file)
        series, page = parts[0], parts[0].keyframe
        within_limit(
            "XPCV_MAX_PIXELS", len(parts) * series.size / min(4, page.samplesperpixel), "its pixel count"
        )
        orientation = page.tags.valueof(ORIENTATION_TAG, 1)
        if page.photometric == _KINDS.CIELAB or (page.photometric == _KINDS.YCBCR and page.compression != 7):
            if len(file.pages) > 1 or orientation != 1:
                raise ValueError(
                    f"{page.photometric.name} is read only from one upright page; save it as RGB"
                )
            return None
        if len(parts) == 1:
            image, axes = series.asarray(), series.axes
        else:
            image, axes = np.stack([each.asarray() for each in parts]), "I" + series.axes
        if "S" in axes:
            image, axes = np.moveaxis(image, axes.index("S"), -1), axes.replace("S", "")
        if not (indices and page.photometric == _KINDS.PALETTE):
            image = mark_missing(_interpret(image, page), no_data_value(page))
        return upright(image, orientation, axes.index("Y"))


def tiff_pages(path: Path) -> Iterator[NDArray]:
    """One frame at a time, if each page is a frame that needs only decoding. Otherwise nothing."""
    with tifffile.TiffFile(path) as file:
        parts = image_series(file)
        first, pages = parts[0].keyframe, [page for part in parts for page in part.pages]
        is_plain = (
            stores_final_values(first) and first.axes in ("YX", "YXS") and parts[0].ndim <= first.ndim + 1
        )
        if is_plain and len(pages) * first.size == len(parts) * parts[0].size and None not in pages:
            within_limit("XPCV_MAX_PIXELS", first.imagewidth * first.imagelength, "its frame size")
            yield from (mark_missing(page.asarray(), no_data_value(first)) for page in pages)


def tiff_layout(channels: int, alpha: bool) -> dict[str, object]:
    """tifffile's options for writing."""
    return {
        "photometric": "rgb" if channels in (3, 4) else "minisblack",
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": ["unassalpha" if alpha else "unspecified"] if channels in (2, 4) else None,
        "compression": "zlib",
    }


def ome_pixels(file: tifffile.TiffFile) -> dict[str, float | str]:
    """What an OME file states of its first image."""
    images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
    return dict((images[0] if isinstance(images, list) else images)["Pixels"])


def microscope_metadata(path: Path) -> tuple[str, tuple[float, ...] | None, str | None]:
    """The axes that `read_tiff` gives an ImageJ or OME file, a pixel's sides, and their unit.

    The sides are its width and height, and then the step between slices if that is stated.
    """
    with tifffile.TiffFile(path) as file:
        series, stated = image_series(file)[0], file.imagej_metadata or {}
        axes = series.axes.replace("S", "") + "S" * ("S" in series.axes)
        if file.is_ome:
            pixels = ome_pixels(file)
            width, height, depth = (float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XYZ")
            height = height or width
            unit, z_unit = (pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "XZ")
        else:
            width, height = (each and 1 / each for each in series.keyframe.resolution)
            depth, unit = stated.get("spacing", 0), stated.get("unit", "pixel")
            z_unit = stated.get("zunit", unit)
    # Other files' resolutions, and inches, are those of a printer.
    if unit in ("pixel", "pixels", "inch") or not (width and height):
        return axes, None, None
    unit, z_unit = (str(each).replace("\\u00B5", "µ") for each in (unit, z_unit))
    if depth and z_unit != unit:
        depth = depth * _METRES[z_unit] / _METRES[unit] if {unit, z_unit} <= set(_METRES) else 0
    return axes, (width, height, depth) if depth else (width, height), unit
