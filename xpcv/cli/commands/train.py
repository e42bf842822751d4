from pathlib import Path
from typing import Annotated, Literal

import typer

from xpcv.cli import edge_models
from xpcv.cli.jobs import choose_backend, report
from xpcv.cli.options import Backend, Inputs, Json


def run(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, an .npz.")],
    truths: Annotated[Path, typer.Option(help="A folder of segmentations, named as the images are.")],
    method: Annotated[Literal["forest", "patches"], typer.Option(help="The kind of model.")] = "forest",
    trees: Annotated[int | None, typer.Option(min=1, help="A forest's trees.")] = None,
    patches: Annotated[
        int | None, typer.Option(min=2, help="The patches to learn from, for each tree.")
    ] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Train a boundary detector. An interrupted forest resumes when the command is repeated."""
    if not output.parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in a folder that exists")
    options = {
        name: value for name, value in {"trees": trees, "patches": patches}.items() if value is not None
    }
    report(edge_models.train(method, inputs, truths, output, choose_backend(backend), options), as_json)
