"""What every reader and writer of TIFF files shares."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries


def tiff_parts(file: "TiffFile") -> list["TiffPageSeries"]:
    """The series of an open TIFF that make up its image: several, if a stack was saved page by page."""
    # After the last page that it could reach, a whole file points to no further one.
    file.filehandle.seek(file.pages.next_page_offset)
    if any(file.filehandle.read(file.tiff.offsetsize)):
        raise ValueError(f"it is cut short or damaged after page {len(file.pages)}")
    first = file.series[0]
    return [each for each in file.series if (each.shape, each.dtype) == (first.shape, first.dtype)]


def tiff_layout(channels: int) -> dict[str, object]:
    return {
        "photometric": "rgb" if channels in (3, 4) else "minisblack",
        "planarconfig": "contig" if channels > 1 else None,
        "extrasamples": ["unassalpha"] if channels in (2, 4) else None,
        "compression": "zlib",
    }
