import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.backend.progress import track
from xpcv.cli.clips import clip_alpha, write_clip
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import report


def run(
    clip: Annotated[
        Path, typer.Argument(help="A video, a stack, or a folder of frames.", show_default=False)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A video, a TIFF stack, or a new folder.")],
    sigma: Annotated[float, typer.Option(help="The smoothing, in frames.")] = 12.0,
    zoom: Annotated[float, typer.Option(help="Above 1, cuts off the made-up border.")] = 1.0,
    fps: Annotated[float | None, typer.Option(help="Retime the frames, which drops the sound.")] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Take the shake out of a clip."""
    protect_inputs([clip], [output])
    frames = xpcv.io.read_frames(clip, backend=choose_backend(backend))
    alpha = clip_alpha(clip, frames)
    steady, counter = (
        xpcv.register.stabilize(frames, sigma=sigma, zoom=zoom, has_alpha=alpha),
        itertools.count(),
    )
    counted = (
        frame
        for frame, _ in zip(track(steady, "Frames", sys.stderr.isatty(), frames.count), counter, strict=False)
    )
    write_clip(output, counted, frames, alpha, fps)
    report({"input": clip, "output": output, "frames": next(counter), "bridged": steady.bridged}, as_json)
