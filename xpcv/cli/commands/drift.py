import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.clips import clip_alpha, write_clip
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json, TransformName
from xpcv.cli.reports import complain, report


def run(
    stack: Annotated[
        Path, typer.Argument(help="A TIFF stack, a video, or a folder of frames.", show_default=False)
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A TIFF stack, a video, or a new folder.")
    ] = None,
    model: TransformName = "translation",
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Lay every frame of a time-lapse on the first."""
    protect_inputs([stack], [output])
    frames = xpcv.io.read_frames(stack, backend=choose_backend(backend))
    alpha, kind = clip_alpha(stack, frames), getattr(xpcv.geometry, model.capitalize())
    found = xpcv.register.drift(frames, model=kind, progress=sys.stderr.isatty(), has_alpha=alpha)
    if found.bridged:
        complain(f"these frames match no earlier one, and are moved as the one before: {found.bridged}")
    if output is not None:
        moved = (
            xpcv.transform.warp(frame, each, channel_axis=-1 if frame.ndim == 3 else None, has_alpha=alpha)
            for frame, each in zip(frames, found, strict=True)
        )
        write_clip(output, moved, frames, alpha)
    transforms = [{"matrix": each.matrix} for each in found]
    report({"input": stack, "output": output, "frames": transforms, "bridged": found.bridged}, as_json)
