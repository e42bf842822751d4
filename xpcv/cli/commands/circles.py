from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, Count, Inputs, Json, Output, Overwrite, Sigma
from xpcv.cli.reports import Report, rows


def run(
    inputs: Inputs,
    output: Output = None,
    radii: Annotated[
        tuple[float, float] | None,
        typer.Option(help="The smallest and largest radius; by default from 8 to half the shorter side."),
    ] = None,
    count: Count = None,
    min_coverage: Annotated[
        float | None, typer.Option(help="The fraction of a rim that must show; by default about half.")
    ] = None,
    sigma: Sigma = 1.5,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find discs and rings, and draw them over the photo, or list them in a .csv output."""
    device = choose_backend(backend)

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device)
        alpha = alpha_of((source, image))
        sizes = radii or (8, max(8, min(image.shape[:2]) / 2))
        found = xpcv.hough.circles(
            image, sizes, count=count, min_coverage=min_coverage, sigma=sigma, has_alpha=alpha
        )
        if target is not None:
            xpcv.io.write(target, xpcv.draw.circles(displayable(image, alpha), found))
        return {"circles": rows(center=found.centers, radius=found.radii, votes=found.votes)}

    for_each_file(
        work,
        inputs,
        output,
        as_json,
        overwrite,
        table=("circles", ("center_x", "center_y", "radius", "votes")),
    )
