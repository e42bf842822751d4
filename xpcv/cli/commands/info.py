from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.jobs import for_each_file
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import Report, report


def run(
    inputs: Annotated[list[Path] | None, typer.Argument(help="Image files or folders.")] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Describe images, or with no input, this installation."""
    from xpcv.color._ranges import finite_extremes

    def describe(source: Path, target: Path | None) -> Report:
        image = xpcv.io.read(source, backend="numpy" if backend == "auto" else backend)
        least, greatest = map(float, finite_extremes(image))
        return {"shape": image.shape, "dtype": str(image.dtype), "min": least, "max": greatest}

    if inputs:
        for_each_file(describe, inputs, None, as_json, overwrite=False)
    else:
        backends, threads = xpcv.backend.available(), xpcv.backend.get_threads()
        report({"version": xpcv.__version__, "backends": backends, "threads": threads}, as_json)
