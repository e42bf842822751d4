from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.backend.arrays import namespace
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import report


def run(
    left: Annotated[Path, typer.Argument(help="The left image of a rectified pair.")],
    right: Annotated[Path, typer.Argument(help="The right image.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .npy or .tif of disparities, a .ply of points, or an image."),
    ] = None,
    max_disparity: Annotated[
        int | None, typer.Option(min=1, help="In pixels; by default about a fifth of the width.")
    ] = None,
    focal: Annotated[float | None, typer.Option(help="The focal length in pixels, for points.")] = None,
    baseline: Annotated[float, typer.Option(help="The distance between the cameras, for points.")] = 1.0,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find the disparity of every pixel of a stereo pair. In an image, near is bright."""
    device, suffix = choose_backend(backend), "" if output is None else output.suffix.lower()
    protect_inputs([left, right], [output])
    if (suffix in (".ply", ".xyz", ".csv")) != (focal is not None):
        raise ValueError("--focal and an output of points (.ply, .xyz or .csv) need each other")
    images = read_image(left, device), read_image(right, device)
    found = xpcv.camera.disparity(
        *images, max_disparity=max_disparity, has_alpha=alpha_of((left, images[0]), (right, images[1]))
    )
    xp, (height, width) = namespace(found.values), found.values.shape
    valid = float(found.valid.mean())
    if valid < 0.25:
        raise ValueError(
            f"only {valid:.0%} of {left} is found in {right}; the left image comes first, "
            "the pair must be rectified, and --max-disparity must reach the nearest things"
        )
    largest = float(xp.max(xp.where(found.valid, found.values, 0.0)))
    if output is not None and focal is not None:
        depth = xpcv.camera.depth(found, focal, baseline)
        matrix = xp.asarray([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        camera = xpcv.camera.Camera(matrix)
        xpcv.io.write_points(output, xpcv.camera.point_cloud(depth, camera, mask=found.valid))
    elif output is not None:
        xpcv.io.write(
            output,
            found.values,
            value_range=None if suffix in (".npy", ".tif", ".tiff") else (0, largest or 1),
        )
    report({"output": output, "valid": valid, "largest": largest}, as_json)
