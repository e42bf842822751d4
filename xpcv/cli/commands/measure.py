import math
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import namespace
from xpcv.backend.checks import integer
from xpcv.cli.images import alpha_of, displayable
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report, rows
from xpcv.cli.tables import is_table, write_table
from xpcv.cli.volumes import as_volume, is_stack, measure_volume
from xpcv.io._read import is_tiff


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
    if image.shape[2:] in ((3,), (4,)) and xp.all(image[..., :3] == image[..., :1]):  # grey, saved as colour
        image = image[..., 0]
    is_mask = image.ndim == 2 and xp.all((image == 0) | (image == xp.max(image)))
    return xpcv.regions.label(image != 0) if is_mask else image


def _as_plane(
    source: Path, image: Array, channel: int | None, pixel_size: float | None
) -> tuple[Array, float, str | None]:
    """The image or one channel of it, the side of its pixels, and that side's unit if the file gave it."""
    from xpcv.io._tiff import microscope_metadata

    axes, sides, unit = microscope_metadata(source) if is_tiff(source) else ("", None, None)
    if axes == "CYX":
        if channel is None:
            raise ValueError(f"{source} has several channels; choose one with --channel")
        image = namespace(image).moveaxis(image, 0, -1)
    if channel is not None:
        stack = image if image.ndim == 3 else image[..., None]
        image = stack[..., integer(channel, "--channel", most=stack.shape[2] - 1)]
    if pixel_size is not None or sides is None:
        return image, 1.0 if pixel_size is None else pixel_size, None
    if not math.isclose(*sides[:2], rel_tol=0.01):
        raise ValueError(
            f"{source} has pixels of {sides[0]:g} × {sides[1]:g} {unit}; for a square one, pass --pixel-size"
        )
    return image, math.sqrt(sides[0] * sides[1]), unit


def run(
    inputs: Inputs,
    output: Output = None,
    pixel_size: Annotated[
        float | None,
        typer.Option(help="The side of a pixel; by default what an ImageJ or OME TIFF says, or 1."),
    ] = None,
    spacing: Annotated[
        str | None, typer.Option(help="dz,dy,dx of a stack; by default what its file says.")
    ] = None,
    channel: Annotated[int | None, typer.Option(min=0, help="Use only this channel, counted from 0.")] = None,
    diameter: Annotated[
        float | None,
        typer.Option(min=0, help="That of a typical object, in pixels. Drop what is under a third of it."),
    ] = None,
    outlines: Annotated[
        bool, typer.Option("--outlines", help="Add solidity, Feret widths and holes.")
    ] = False,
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
    overlay: Annotated[
        Path | None, typer.Option(help="Also draw the numbered objects here; a folder for several inputs.")
    ] = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Count and measure the objects in an image or a z-stack, and write the table as CSV."""
    from xpcv.io._read import read_file

    device = choose_backend(backend)
    if diameter is not None and min_area is None:
        min_area = math.pi * (diameter / 6) ** 2
    one_table = output is None or is_table(output)
    columns: list[str] = []
    if overlay is not None and not one_table and (len(inputs) > 1 or inputs[0].is_dir()):
        raise ValueError("--overlay with several inputs needs one table; give an output that ends in .csv")
    protect_inputs(inputs, [overlay])

    def recorded(table: dict[str, Array], unit: str | None, target: Path | None) -> list[Report]:
        records = [row | {"unit": unit} if unit else row for row in rows(**table)]
        columns.extend(name for name in table if name not in columns)
        if target is not None:
            write_table(target, records, list(table))
        return records

    def work(source: Path, path: Path | None) -> Report:
        target, picture = (None, path) if one_table else (path, overlay)
        if target is not None and not is_table(target):
            raise ValueError(f"the table's name must end in .csv, got {target}; --overlay writes an image")
        image = xpcv.io.read(source, backend=device)
        if is_stack(source, image):
            if picture or pixel_size or min_area or outlines or not fill_holes:
                raise ValueError(
                    f"{source} is a stack; of the options, it takes spacing, channel, polarity, split, labels"
                )
            v, steps, unit = as_volume(source, image, channel, spacing)
            table, taken = measure_volume(v, steps, is_labels=labels, polarity=polarity, split=split)
            return {"polarity": taken, "objects": recorded(table, unit, target)}
        if spacing is not None:
            raise ValueError(f"{source} is one image; --spacing is for stacks, and --pixel-size for images")
        image, side, unit = _as_plane(source, image, channel, pixel_size)
        alpha = alpha_of((source, image))
        if labels:
            found = _as_labels(
                xpcv.backend.asarray(read_file(source, indices=True), device)
                if source.is_file() and channel is None
                else image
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
        table = xpcv.regions.measure(found, None if labels else image, pixel_size=side, outlines=outlines)
        if picture is not None:
            centers = namespace(found).stack([table["x"], table["y"]], axis=1) / side
            drawn = xpcv.draw.labels(displayable(image, alpha), found)
            xpcv.io.write(picture, xpcv.draw.text(drawn, table["label"], centers, size=12, centered=True))
        return {
            "polarity": None if labels else _polarity(image, found),
            "objects": recorded(table, unit, target),
        }

    if one_table:
        for_each_file(work, inputs, overlay, as_json, overwrite, table=("objects", columns), sheet=output)
    else:
        for_each_file(work, inputs, output, as_json, overwrite, suffix=".csv")
