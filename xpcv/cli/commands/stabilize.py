import itertools
import sys
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.backend.progress import track
from xpcv.cli.images import output_range
from xpcv.cli.jobs import choose_backend, output_names, protect_inputs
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
    from xpcv.io._read import declared_alpha

    protect_inputs([clip], [output])
    frames = xpcv.io.read_frames(clip, backend=choose_backend(backend))
    alpha = declared_alpha(frames.files[0] if frames.files else clip)
    steady, counter = (
        xpcv.register.stabilize(frames, sigma=sigma, zoom=zoom, has_alpha=alpha),
        itertools.count(),
    )
    files = {file: Path(file.name) for file in frames.files or []}
    suffix = ".tif" if any(file.suffix.lower() in (".tif", ".tiff", ".npy") for file in files) else ".png"
    names = [str(name) for name in output_names(files, suffix)] or None
    counted = (
        frame
        for frame, _ in zip(track(steady, "Frames", sys.stderr.isatty(), frames.count), counter, strict=False)
    )
    levels = None
    if frames.fps is None and output.suffix and not output.is_dir():  # deep images, going into 8-bit video
        levels = output_range(frames, output, alpha)
    xpcv.io.write_frames(output, counted, fps=fps, like=frames, names=names, value_range=levels)
    report({"input": clip, "output": output, "frames": next(counter), "bridged": steady.bridged}, as_json)
