import sys
from typing import Annotated

import typer

import xpcv


def run(
    topics: Annotated[
        list[str] | None, typer.Argument(help="Such as edges or hough. By default all.")
    ] = None,
) -> None:
    """Compile the kernels now, so that later runs start at once."""
    xpcv.backend.warm_up(*topics or (), progress=sys.stderr.isatty())
