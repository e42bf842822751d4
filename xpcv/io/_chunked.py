"""Images too large for memory, in Zarr or tiled TIFF, as Dask arrays. This needs the `dask` extra."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tifffile

from xpcv._typing import Array, HasAlpha, PathLike
from xpcv.backend.alpha import judge, may_be_alpha, strictness, survey_rows
from xpcv.backend.arrays import is_dask, to_numpy
from xpcv.backend.checks import integer, within_limit
from xpcv.backend.storage import atomic_path
from xpcv.io._tiff import image_series, mark_missing, no_data_value, stores_final_values, tiff_layout

try:
    import dask.array as da
    import zarr
except ModuleNotFoundError as error:
    raise ImportError("chunked images need Dask and Zarr, which come with the dask extra") from error

_TIFF_TILE = 512
_ZARR_PART = re.compile(r"zarr\.json|\.zarray|\.zattrs|c|(c\.)?[\d.]+")


@dataclasses.dataclass
class _TiffPixels:
    """Opens the file for each read, so that it can be sent to other processes."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype
    ndim: int
    series: int
    no_data: float | None

    def __getitem__(self, key: tuple[slice, ...]) -> np.ndarray:
        with tifffile.imread(self.path, aszarr=True, series=self.series, level=0) as store:
            return mark_missing(np.asarray(zarr.open_array(store, mode="r")[key], self.dtype), self.no_data)


def _open_tiff(path: Path) -> tuple[_TiffPixels, tuple[int, ...]] | None:
    """The pixels and their stored chunks, or None if the file needs more than decoding, such as a palette."""
    with open(path, "rb") as file:
        if file.read(2) not in (b"II", b"MM"):
            return None
    with tifffile.TiffFile(path) as file:
        series, *others = image_series(file)
        page = series.keyframe
        if others or not stores_final_values(page) or "S" in series.axes[:-1]:
            return None
        within_limit("XPCV_MAX_PIXELS", np.prod(page.chunks[:2]), f"the size of one tile of {path}")
        no_data = no_data_value(page)
        dtype = mark_missing(np.zeros(0, series.dtype), no_data).dtype.newbyteorder("=")
        pixels = _TiffPixels(
            path.resolve(), series.shape, dtype, series.ndim, file.series.index(series), no_data
        )
        return pixels, (1,) * (series.ndim - len(page.chunks)) + tuple(page.chunks)


def read_chunked(path: PathLike, chunks: int, read_whole: Callable[[PathLike], Array]) -> Array:
    side = integer(chunks, "chunks", least=1)
    try:
        if Path(path).is_dir() or Path(path).suffix.lower() == ".zarr":
            opened = zarr.open_array(Path(path).resolve(), mode="r")
            pixels, stored = opened, opened.chunks
        else:
            pixels, stored = _open_tiff(Path(path)) or (None, None)
    except (ValueError, tifffile.TiffFileError, zarr.errors.BaseZarrError, IndexError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    if pixels is None:
        pixels = read_whole(path)
        stored = (1,) * pixels.ndim
    if pixels.ndim < 2:
        raise ValueError(f"{path} must hold an image, but has shape {pixels.shape}")
    rows = pixels.ndim - 2 - (pixels.ndim > 2 and pixels.shape[-1] <= 4)
    # Whole stored tiles, so that none is decoded twice. Strips span the width, so fewer rows make a chunk.
    across = max(1, round(side / stored[rows + 1])) * stored[rows + 1]
    down = max(1, round(side * side / max(side, across) / stored[rows])) * stored[rows]
    sizes = (*stored[:rows], down, across, *pixels.shape[rows + 2 :])
    return da.from_array(pixels, sizes, name=False, meta=np.empty((0,) * pixels.ndim, pixels.dtype))


def _store(
    image: Array, folder: Path, chunks: tuple[int, ...], stored_chunks: tuple[int, ...]
) -> "zarr.Array":
    """`stored_chunks` must divide `chunks`, so that no two tasks write to one file."""
    stored = zarr.create_array(folder, shape=image.shape, dtype=image.dtype, chunks=stored_chunks)
    on_host = image.map_blocks(to_numpy, meta=np.empty((0,) * image.ndim, image.dtype))
    da.store(on_host.rechunk(chunks), stored, lock=False)
    return stored


def _write_tiff(path: Path, stored: "zarr.Array", has_alpha: HasAlpha) -> None:
    channels = stored.shape[2] if stored.ndim == 3 else 1
    alpha = may_be_alpha(channels, stored.dtype, has_alpha)
    if alpha and has_alpha == "auto":
        tops = range(0, stored.shape[0], _TIFF_TILE)
        rows = [survey_rows(np.asarray(stored[top : top + _TIFF_TILE])[None]) for top in tops]
        alpha = bool(judge(np.concatenate(rows, axis=1), strictness(has_alpha))[0][0])

    def tiles() -> Iterator[np.ndarray]:
        for top in range(0, stored.shape[0], _TIFF_TILE):
            band = stored[top : top + _TIFF_TILE]
            for left in range(0, stored.shape[1], _TIFF_TILE):
                tile = band[:, left : left + _TIFF_TILE]
                yield tile * np.uint8(255) if tile.dtype == bool else tile

    tifffile.imwrite(
        path,
        tiles(),
        shape=stored.shape,
        dtype=np.uint8 if stored.dtype == bool else stored.dtype,
        tile=(_TIFF_TILE, _TIFF_TILE),
        bigtiff=True,
        buffersize=2**26,
        **tiff_layout(channels, alpha),
    )


def _holds_only_an_array(path: Path) -> bool:
    """Whether replacing the folder would delete nothing but a Zarr array."""
    names = {part.name for part in path.rglob("*")}
    return all(_ZARR_PART.fullmatch(name) for name in names) and _opens(path)


def _opens(path: Path) -> bool:
    try:
        zarr.open_array(path, mode="r")
    except (OSError, ValueError):
        return False
    return True


def write_chunked(path: PathLike, image: Array, has_alpha: HasAlpha) -> None:
    """Compute an image chunk by chunk into a .zarr folder or a tiled TIFF, which appears once complete."""
    target, suffix = Path(path).resolve(), Path(path).suffix.lower()
    image = image if is_dask(image) else da.from_array(to_numpy(image), name=False)
    single = image.ndim == 2 or (image.ndim == 3 and 1 < image.shape[2] <= 4)
    if suffix != ".zarr" and (suffix not in (".tif", ".tiff") or not single):
        raise ValueError(
            f"cannot write {path} in chunks: use .zarr, or .tif for one image, or call .compute() first"
        )
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if suffix == ".zarr" and target.exists() and not _holds_only_an_array(target):
        raise FileExistsError(f"cannot write {path}: it exists, and is not just a Zarr array to replace")
    scratch = Path(tempfile.mkdtemp(prefix=".xpcv-", dir=target.parent))
    try:
        if suffix == ".zarr":
            _store(image, scratch / "new", image.chunksize, image.chunksize)
            if target.exists():
                target.rename(scratch / "old")
            (scratch / "new").rename(target)
        else:
            # TIFF takes its tiles in order, from one process, while Dask finishes them in any order.
            rows = -(-image.chunksize[0] // _TIFF_TILE) * _TIFF_TILE
            stored = _store(
                image, scratch / "new", (rows, *image.chunksize[1:]), (_TIFF_TILE, *image.chunksize[1:])
            )
            with atomic_path(path) as temporary:
                _write_tiff(temporary, stored, has_alpha)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
