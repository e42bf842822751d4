import collections
import itertools
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv._typing import Array, BackendName
from xpcv.backend.arrays import namespace
from xpcv.backend.progress import track
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import Report, report


def _flow_of_clip(clip: Path, output: Path | None, method: str, device: BackendName) -> Report:
    """A TIFF stack gets the flows themselves, and anything else their colours, all on one scale."""
    frames, speeds = xpcv.io.read_frames(clip, backend=device), []
    is_exact = output is None or output.suffix.lower() in (".tif", ".tiff")

    def flows() -> Iterator[Array]:
        for a, b in itertools.pairwise(track(frames, "Frames", sys.stderr.isatty(), frames.count)):
            flow = getattr(xpcv.flow, method)(a, b)
            xp = namespace(flow)
            speeds.append(float(xp.mean(xp.hypot(flow[..., 0], flow[..., 1]))))
            yield flow if is_exact else xpcv.draw.flow(flow, max_speed=max(a.shape[:2]) / 80)
        if not speeds:
            raise ValueError(f"{clip} has one frame; name the next one too, or give a clip")

    if output is None:
        collections.deque(flows(), maxlen=0)
    else:
        xpcv.io.write_frames(output, flows(), like=frames)
    return {"output": output, "pairs": len(speeds), "mean_speed": statistics.fmean(speeds)}


def run(
    first: Annotated[Path, typer.Argument(help="The earlier frame, or a whole clip.", show_default=False)],
    second: Annotated[Path | None, typer.Argument(help="The later frame.", show_default=False)] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .flo, .npy or image file; for a clip, a video or a .tif stack."
        ),
    ] = None,
    method: Annotated[
        Literal["robust", "lucas_kanade", "horn_schunck"], typer.Option(help="robust is the most accurate.")
    ] = "robust",
    truth: Annotated[
        Path | None, typer.Option(help="A .flo file to measure the end-point error against.")
    ] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find how each pixel moves from one frame to the next."""
    device = choose_backend(backend)
    protect_inputs([path for path in (first, second, truth) if path is not None], [output])
    if second is None:
        if truth is not None:
            raise ValueError("--truth needs two frames, not a clip")
        return report(_flow_of_clip(first, output, method, device), as_json)
    a, b = read_image(first, device), read_image(second, device)
    if a.shape[:2] != b.shape[:2]:
        raise ValueError(f"{first} and {second} must be of one size, but are {a.shape[:2]} and {b.shape[:2]}")
    if a.dtype != b.dtype:
        raise ValueError(f"{first} and {second} must be of one depth, but are {a.dtype} and {b.dtype}")
    known = None if truth is None else xpcv.io.read_flow(truth, backend=device)
    flow = getattr(xpcv.flow, method)(a, b, has_alpha=alpha_of((first, a), (second, b)))
    xp = namespace(flow)
    speed = xp.hypot(flow[..., 0], flow[..., 1])
    result = {
        "output": output,
        "mean": xp.mean(flow, axis=(0, 1), dtype=xp.float64),
        "mean_speed": xp.mean(speed),
        "max_speed": xp.max(speed),
        "endpoint_error": None if known is None else xpcv.metrics.endpoint_error(flow, known),
    }
    if output is not None and output.suffix.lower() == ".flo":
        xpcv.io.write_flow(output, flow)
    elif output is not None:
        xpcv.io.write(output, flow if output.suffix.lower() == ".npy" else xpcv.draw.flow(flow))
    report(result, as_json)
