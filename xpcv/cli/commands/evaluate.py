from pathlib import Path
from typing import Annotated

import typer

from xpcv.cli import edge_models, object_models
from xpcv.cli.jobs import choose_backend
from xpcv.cli.options import Backend, Inputs, Json, Label
from xpcv.cli.reports import report


def run(
    inputs: Inputs,
    truths: Annotated[
        Path, typer.Option(help="A CSV of boxes, or a folder of annotations named as the images are.")
    ],
    model: Annotated[
        Path | None, typer.Option(help="A trained model; by default the bundled forest.")
    ] = None,
    maps: Annotated[bool, typer.Option("--maps", help="The inputs are edge maps already.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="An image of the curve.")] = None,
    label: Label = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Score an object or a boundary detector against annotations."""
    if not object_models.is_table(truths):
        result = edge_models.evaluate(inputs, truths, model, maps, output, choose_backend(backend))
    elif model is None or maps:
        raise ValueError("boxes are scored with --model, a detector from xpcv train, and without --maps")
    else:
        result = object_models.evaluate(inputs, truths, label, model, output, choose_backend(backend))
    report({key: value for key, value in result.items() if as_json or not hasattr(value, "shape")}, as_json)
