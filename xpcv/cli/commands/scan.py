from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import alpha_of, read_image, write_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report


def run(
    inputs: Inputs,
    output: Output = None,
    binary: Annotated[bool, typer.Option("--binary", help="Make the page black and white.")] = False,
    aspect: Annotated[
        float | None, typer.Option(help="The page's width over its height; by default from its perspective.")
    ] = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find the page in a photo, and show it flat."""
    device = choose_backend(backend)

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device)
        alpha = alpha_of((source, image))
        corners = xpcv.transform.find_page(image, has_alpha=alpha)
        if corners.shape[0] == 0:
            raise ValueError(f"no page was found in {source}; all four of its sides must show")
        if target is not None:
            page = xpcv.transform.rectify(image, corners, aspect=aspect, order=3, has_alpha=alpha)
            write_image(
                target,
                xpcv.regions.threshold(page, method="sauvola", has_alpha=alpha) if binary else page,
                alpha,
            )
        return {"corners": corners}

    for_each_file(work, inputs, output, as_json, overwrite)
