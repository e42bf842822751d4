from pathlib import Path
from typing import Annotated, Literal

import typer

from xpcv.cli import edge_models, object_models
from xpcv.cli.jobs import choose_backend
from xpcv.cli.options import Backend, Inputs, Json, Label
from xpcv.cli.reports import report

Method = Literal["hog", "parts", "forest", "patches"]


def run(
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, an .npz.")],
    truths: Annotated[
        Path, typer.Option(help="A CSV of boxes, or a folder of segmentations named as the images are.")
    ],
    method: Annotated[
        Method | None,
        typer.Option(help="hog (default) or parts for boxes; forest (default) or patches for edges."),
    ] = None,
    negatives: Annotated[
        list[Path] | None, typer.Option(help="Images without the object: a folder, or a CSV of names.")
    ] = None,
    trees: Annotated[int | None, typer.Option(min=1, help="A forest's trees.")] = None,
    patches: Annotated[
        int | None, typer.Option(min=2, help="The patches to learn from, for each tree.")
    ] = None,
    label: Label = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Train an object or a boundary detector. An interrupted forest resumes when the command is repeated."""
    if not output.parent.is_dir() or output.is_dir():
        raise ValueError(f"cannot write {output}: it must be a file in a folder that exists")
    options = {
        name: value for name, value in {"trees": trees, "patches": patches}.items() if value is not None
    }
    device, has_boxes = choose_backend(backend), object_models.is_table(truths)
    method = method or ("hog" if has_boxes else "forest")
    if has_boxes != (method in object_models.KINDS):
        wanted = "a folder of segmentations" if has_boxes else "a .csv file of boxes"
        raise ValueError(f"--method {method} needs --truths to be {wanted}, got {truths}")
    if options if has_boxes else negatives:
        raise ValueError(f"--{next(iter(options)) if has_boxes else 'negatives'} does not apply to {method}")
    if has_boxes:
        report(object_models.train(method, inputs, truths, label, negatives or [], output, device), as_json)
    else:
        report(edge_models.train(method, inputs, truths, output, device, options), as_json)
