import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import read_image
from xpcv.cli.jobs import choose_backend, list_files, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json
from xpcv.cli.reports import complain, report


def run(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .ply, or a folder for COLMAP's text format.")
    ],
    camera: Annotated[
        Path | None, typer.Option(help="A calibration. Without one, the lens is estimated.")
    ] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find the cameras and a coloured point cloud from photos of a still scene."""
    from xpcv.camera._export import check_target
    from xpcv.camera._reconstruct import MAX_PHOTOS

    files, device = list_files(inputs), choose_backend(backend)
    if len(files) > MAX_PHOTOS:
        raise ValueError(f"at most {MAX_PHOTOS} photos can be reconstructed, got {len(files)}")
    check_target(output, names := [name.as_posix() for name in files.values()])
    protect_inputs(files, [output])
    found = xpcv.camera.reconstruct(
        (read_image(path, device) for path in files),
        camera=None if camera is None else xpcv.camera.Camera.load(camera),
        progress=sys.stderr.isatty(),
    )
    found.save(output, names=names)
    unplaced = [path for path, each in zip(files, found.cameras, strict=True) if each is None]
    for path in unplaced:
        complain(f"{path} shares too little with the others to be placed")
    focal = next(float(each.K[0, 0]) for each in found.cameras if each is not None)
    counts = {"placed": len(files) - len(unplaced), "unplaced": unplaced, "points": found.points.shape[0]}
    report({"output": output, **counts, "focal": focal, "rms": found.rms}, as_json)
