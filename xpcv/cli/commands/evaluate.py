from pathlib import Path
from typing import Annotated

import typer

from xpcv.cli import edge_models
from xpcv.cli.jobs import choose_backend, report
from xpcv.cli.options import Backend, Inputs, Json


def run(
    inputs: Inputs,
    truths: Annotated[Path, typer.Option(help="A folder of annotations, named as the images are.")],
    model: Annotated[
        Path | None, typer.Option(help="A trained model; by default the bundled forest.")
    ] = None,
    maps: Annotated[bool, typer.Option("--maps", help="The inputs are edge maps already.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A picture of the curve.")] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Score a boundary detector against annotations."""
    result = edge_models.evaluate(inputs, truths, model, maps, output, choose_backend(backend))
    report({key: value for key, value in result.items() if as_json or not hasattr(value, "shape")}, as_json)
