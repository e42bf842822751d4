from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv.cli.edge_models import learned_detector
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, High, Inputs, Json, Low, Output, Overwrite, Sigma
from xpcv.cli.reports import Report
from xpcv.cli.scheduling import Scheduler, chunks_on, write_picture


def run(
    inputs: Inputs,
    output: Output = None,
    method: Annotated[
        Literal["canny", "sobel", "forest", "patches"] | None,
        typer.Option(
            help="canny by default. sobel takes --high as its threshold, and patches needs --model."
        ),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model from `xpcv train`, to use as the method.")
    ] = None,
    sigma: Sigma = 1.0,
    low: Low = None,
    high: High = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find edges, and write them white on black. Learned methods write their strength as grey."""
    device = choose_backend(backend)
    if method == "patches" and model is None:
        raise ValueError("--method patches needs --model; make one with `xpcv train --method patches`")
    if method in ("canny", "sobel") and model is not None:
        raise ValueError(f"--method {method} takes no --model")
    learned = learned_detector(model) if method == "forest" or model is not None else None

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device, chunks)
        alpha = alpha_of((source, image))
        if learned is not None:
            edges = learned(image, has_alpha=alpha)
        elif method == "sobel":
            edges = xpcv.edges.sobel(image, threshold=high, has_alpha=alpha)
        else:
            edges = xpcv.edges.canny(image, sigma=sigma, low=low, high=high, has_alpha=alpha)
        if target is not None:
            write_picture(target, edges)
        if target is not None and chunks and target.suffix.lower() in (".zarr", ".tif"):
            # Reading back is quicker than detecting again.
            edges = xpcv.io.read(target, chunks=chunks)
        return {"edge_pixels": int((edges > 0).sum())}

    with chunks_on(scheduler, *inputs, output) as chunks:
        for_each_file(work, inputs, output, as_json, overwrite, suffix=".png" if chunks is None else ".tif")
