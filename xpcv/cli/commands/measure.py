import csv
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.storage import atomic_path
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report, rows


def _polarity(image: Array, found: Array) -> str | None:
    """What the objects were taken to be."""
    xp, gray = namespace(image), xpcv.color.to_gray(image, dtype="float32")
    if not xp.any(found > 0):
        return None
    inside, outside = (xp.mean(gray[where & xp.isfinite(gray)]) for where in (found > 0, found == 0))
    return "dark" if inside < outside else "bright"


def _as_labels(image: Array) -> Array:
    """An image of one value on black is a mask, whose regions are the objects."""
    xp = namespace(image)
    is_mask = image.ndim == 2 and xp.all((image == 0) | (image == xp.max(image)))
    return xpcv.regions.label(image != 0) if is_mask else image


def run(
    inputs: Inputs,
    output: Output = None,
    pixel_size: Annotated[float, typer.Option(help="The side of a pixel, in your unit of length.")] = 1.0,
    polarity: Annotated[
        Literal["auto", "bright", "dark"], typer.Option(help="What the objects are.")
    ] = "auto",
    min_area: Annotated[float | None, typer.Option(min=0, help="Drop specks of fewer pixels.")] = None,
    split: Annotated[bool, typer.Option(help="Cut touching objects apart.")] = True,
    fill_holes: Annotated[bool, typer.Option(help="Count the holes in an object as part of it.")] = True,
    labels: Annotated[
        bool,
        typer.Option("--labels", help="The input is a label image or a mask; measure it as it is."),
    ] = False,
    overlay: Annotated[Path | None, typer.Option(help="Also draw the objects over the one input.")] = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Count and measure the objects on a plain background, and write the table as CSV."""
    from xpcv.io._read import read_file

    device = choose_backend(backend)
    if overlay is not None and (len(inputs) > 1 or inputs[0].is_dir()):
        raise ValueError("--overlay takes one input; for several, run xpcv segment --method objects")
    protect_inputs(inputs, [overlay])

    def work(source: Path, target: Path | None) -> Report:
        if target is not None and target.suffix.lower() != ".csv":
            raise ValueError(f"the table's name must end in .csv, got {target}; --overlay writes an image")
        image = read_image(source, device)
        alpha = alpha_of((source, image))
        if labels:
            found = _as_labels(
                xpcv.backend.asarray(read_file(source, indices=True), device) if source.is_file() else image
            )
        else:
            found = xpcv.segment.objects(
                image,
                polarity=polarity,
                min_area=min_area,
                split=split,
                fill_holes=fill_holes,
                has_alpha=alpha,
            )
        table = xpcv.regions.measure(found, None if labels else image, pixel_size=pixel_size)
        records = rows(**table)
        if overlay is not None:
            xpcv.io.write(overlay, xpcv.draw.labels(displayable(image, alpha), found))
        if target is not None:
            with atomic_path(target) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(table))
                writer.writeheader()
                writer.writerows(records)
        return {"polarity": None if labels else _polarity(image, found), "objects": records}

    for_each_file(work, inputs, output, as_json, overwrite, suffix=".csv")
