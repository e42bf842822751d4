import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.cli.clips import clip_alpha, write_clip
from xpcv.cli.images import names_tiff
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json, TransformName
from xpcv.cli.reports import complain, report


def run(
    stack: Annotated[
        Path,
        typer.Argument(
            help="A TIFF stack or hyperstack, a video, or a folder of frames.", show_default=False
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A TIFF stack, a video, or a new folder.")
    ] = None,
    model: TransformName = "translation",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Lay every frame of a time-lapse on the first."""
    from xpcv.io._hyperstacks import read_calibration, write_time_points

    protect_inputs([stack], [output])
    device, stated = choose_backend(backend), read_calibration(stack)
    frames = xpcv.io.read_frames(stack, backend=device)
    alpha, kind = clip_alpha(stack, frames), getattr(xpcv.geometry, model.capitalize())
    kept = stated if stated and stated.axes and (output is None or names_tiff(output)) else None
    # A hyperstack's time points hold several planes, which move together.
    points: Iterable[Array] = frames
    views: Iterable[Array] = frames
    depth = len(kept.axes) - 1 if kept else 0
    if kept and depth:
        whole = xpcv.io.read(stack, backend=device)
        xp = namespace(whole)
        points = xp.unstack(whole, axis=kept.time_axis)
        views = (xp.mean(xp.astype(point, xp.float32), axis=tuple(range(depth))) for point in points)
    found = xpcv.register.drift(views, model=kind, progress=sys.stderr.isatty(), has_alpha=alpha)
    if found.bridged:
        complain(f"these frames found no match, and are moved as their neighbour: {found.bridged}")
    if output is not None:
        moved = (
            xpcv.transform.warp(
                point, each, channel_axis=-1 if point.ndim > depth + 2 else None, has_alpha=alpha
            )
            for point, each in zip(points, found, strict=True)
        )
        if kept:
            write_time_points(output, map(to_numpy, moved), len(found), kept)
        else:
            write_clip(output, moved, frames, alpha)
    transforms = [{"matrix": each.matrix} for each in found]
    report({"input": stack, "output": output, "frames": transforms, "bridged": found.bridged}, as_json)
