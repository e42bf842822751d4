import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import alpha_of, read_image, write_image
from xpcv.cli.jobs import choose_backend, list_files, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, TransformName
from xpcv.cli.reports import report, rows


def run(
    inputs: Inputs,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The panorama to write.")] = None,
    model: TransformName = "homography",
    crop: Annotated[bool, typer.Option(help="Trim the ragged border, which is otherwise black.")] = False,
    exposure: Annotated[bool, typer.Option(help="Even out the photos' brightness.")] = True,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Stitch overlapping photos, in any order, into a panorama."""
    device, files = choose_backend(backend), list(list_files(inputs))
    protect_inputs(files, [output])
    photos, kind = [read_image(path, device) for path in files], getattr(xpcv.geometry, model.capitalize())
    alpha = alpha_of(*zip(files, photos, strict=True))
    try:
        panorama = xpcv.register.stitch(
            photos, model=kind, exposure=exposure, progress=sys.stderr.isatty(), has_alpha=alpha
        )
    except xpcv.register.NoOverlap as error:
        names = ", ".join(str(files[index]) for index in error.photos)
        raise ValueError(f"no overlap with the other photos was found for {names}") from error
    if crop:
        panorama = panorama.cropped()
    if output is not None:
        write_image(output, panorama.image, False)
    height, width = panorama.mask.shape
    placed = rows(input=files, matrix=[each.matrix for each in panorama.transforms], gain=panorama.gains)
    report({"output": output, "width": width, "height": height, "photos": placed}, as_json)
