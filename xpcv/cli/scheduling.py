"""Running a command on Dask, for images that do not fit in memory."""

import contextlib
import importlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import is_dask

CHUNK_SIDE = 4096
_LOCAL = ("threads", "processes", "synchronous")

Scheduler = Annotated[
    str | None,
    typer.Option(help="Work in chunks on Dask: threads, processes, synchronous, or a cluster's address."),
]


@contextlib.contextmanager
def chunks_on(scheduler: str | None, *paths: Path | None) -> Iterator[int | None]:
    """Use the scheduler within the block, and yield the `chunks` to read with. Zarr is always chunked."""
    if scheduler is None and not any(path is not None and path.suffix.lower() == ".zarr" for path in paths):
        yield None
        return
    import xpcv.io._chunked  # noqa: F401  names the extra, if it is missing

    if scheduler is None or scheduler in _LOCAL:
        with importlib.import_module("dask.config").set(scheduler=scheduler or "threads"):
            yield CHUNK_SIDE
    elif ":" in scheduler:
        with importlib.import_module("distributed").Client(scheduler, timeout=10):
            yield CHUNK_SIDE
    else:
        raise ValueError(
            f"--scheduler must be {', '.join(_LOCAL)} or an address like tcp://host:8786; got {scheduler!r}"
        )


def write_picture(target: Path, image: Array) -> None:
    """Formats that cannot be written in chunks get the whole image, within the limit on pixels."""
    from xpcv.backend.checks import within_limit

    if is_dask(image) and target.suffix.lower() not in (".zarr", ".tif", ".tiff"):
        within_limit(
            "XPCV_MAX_PIXELS",
            math.prod(image.shape[:2]),
            f"unlike .tif or .zarr, {target} is held whole, and its size",
        )
        image = image.compute()
    xpcv.io.write(target, image)


def preview(image: Array) -> tuple[Array, int]:
    """An image to draw on, and how many of the original's pixels each of its own stands for, across."""
    if not is_dask(image):
        return image, 1
    step = -(-max(image.shape[:2]) // CHUNK_SIDE)
    return image[::step, ::step].compute(), step
