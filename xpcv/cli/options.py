"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Inputs = Annotated[list[Path], typer.Argument(help="Image files or folders.", show_default=False)]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="The file to write, or a folder for several inputs.")
]
Backend = Annotated[Literal["auto", "numpy", "cupy"], typer.Option(help="auto takes a GPU if one answers.")]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Let outputs replace files that lie among the inputs.")
]
Label = Annotated[str | None, typer.Option(help="The class to use, if the table of boxes has several.")]
Count = Annotated[int | None, typer.Option(min=1, help="Keep at most this many, strongest first.")]
Sigma = Annotated[float, typer.Option(min=0, help="The blur before differentiating, in pixels.")]
Low = Annotated[float | None, typer.Option(min=0, help="Canny's lower threshold, in levels per pixel.")]
High = Annotated[float | None, typer.Option(min=0, help="Canny's upper threshold; by default automatic.")]
TransformName = Annotated[
    Literal["translation", "rigid", "similarity", "affine", "homography"],
    typer.Option(help="The kind of transform between the images."),
]
