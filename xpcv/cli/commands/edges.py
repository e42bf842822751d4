from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import xpcv
from xpcv.cli.jobs import choose_backend, for_each_file, read_image
from xpcv.cli.options import Backend, High, Inputs, Json, Low, Output, Sigma


def run(
    inputs: Inputs,
    output: Output = None,
    method: Annotated[
        Literal["canny", "sobel"], typer.Option(help="sobel takes --high as its threshold.")
    ] = "canny",
    sigma: Sigma = 1.0,
    low: Low = None,
    high: High = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find edges, and write them white on black."""
    device = choose_backend(backend)

    def work(source: Path, target: Path | None) -> dict[str, Any]:
        image = read_image(source, device)
        if method == "canny":
            edges = xpcv.edges.canny(image, sigma=sigma, low=low, high=high)
        else:
            edges = xpcv.edges.sobel(image, threshold=high)
        if target is not None:
            xpcv.io.write(target, edges)
        return {"edge_pixels": int(edges.sum())}

    for_each_file(work, inputs, output, as_json)
