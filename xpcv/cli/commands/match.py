from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import alpha_of, displayable, read_image, write_image
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Json, Overwrite, TransformName
from xpcv.cli.reports import Report, report, rows

_MAX_LINES = 100


def run(
    moving: Annotated[Path, typer.Argument(help="The first image, or with --warp a folder of them.")],
    fixed: Annotated[Path, typer.Argument(help="The image to map it onto.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="An image of the matches.")] = None,
    model: TransformName = "homography",
    warp: Annotated[bool, typer.Option("--warp", help="Write the first image, aligned, instead.")] = False,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Match two images, and give the transform from the first to the second. Unrelated images fail."""
    device = choose_backend(backend)
    template = read_image(fixed, device)

    def work(moving: Path, output: Path | None) -> Report:
        protect_inputs([moving, fixed], [output])
        images = read_image(moving, device), template
        files = (moving, images[0]), (fixed, images[1])
        found = xpcv.register.align(
            *images, model=getattr(xpcv.geometry, model.capitalize()), has_alpha=alpha_of(*files)
        )
        transform, source, destination = (
            found.model,
            found.source[found.inliers],
            found.destination[found.inliers],
        )
        if output is not None and warp:
            shape, alpha = images[1].shape[:2], alpha_of(files[0])
            write_image(
                output,
                xpcv.transform.warp(images[0], transform, shape=shape, order=3, has_alpha=alpha),
                alpha,
            )
        elif output is not None:
            first, second = (displayable(image, alpha_of((path, image))) for path, image in files)
            step = len(source) // _MAX_LINES + 1
            xpcv.io.write(output, xpcv.draw.matches(first, second, source[::step], destination[::step]))
        inliers = rows(source=source, destination=destination)
        return {"output": output, "matrix": transform.matrix, "rms": found.rms, "matches": inliers}

    if moving.is_dir() and moving.suffix.lower() != ".zarr":
        if not warp:
            raise ValueError(f"{moving} is a folder, which needs --warp")
        for_each_file(work, [moving], output, as_json, overwrite, suffix=None)
    else:
        report(work(moving, output), as_json)
