import dataclasses
from pathlib import Path
from typing import Annotated

import typer

import xpcv
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, Count, High, Inputs, Json, Low, Output, Overwrite, Sigma
from xpcv.cli.reports import Report, rows
from xpcv.cli.scheduling import Scheduler, chunks_on, preview


def run(
    inputs: Inputs,
    output: Output = None,
    count: Count = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, help="A line's least votes, or a segment's length.")
    ] = None,
    segments: Annotated[
        bool, typer.Option("--segments", help="Find segments with end points instead.")
    ] = False,
    sigma: Sigma = 1.0,
    low: Low = None,
    high: High = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find straight lines, and draw them or list them in a .csv output. By default, the 20 strongest."""
    device = choose_backend(backend)

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device, chunks)
        alpha = alpha_of((source, image))
        edges = xpcv.edges.canny(image, sigma=sigma, low=low, high=high, has_alpha=alpha)
        if segments:
            ends = xpcv.hough.segments(edges, min_length=threshold)[:count]
            if target is not None:
                xpcv.io.write(target, xpcv.draw.segments(displayable(image, alpha), ends))
            return {"segments": rows(start=ends[:, 0], end=ends[:, 1])}
        found = xpcv.hough.lines(edges, count=count, threshold=threshold)
        found = found if chunks is None else found.compute()
        found = found[:20] if count is None and threshold is None else found
        if target is not None:
            image, step = preview(image)
            scaled = dataclasses.replace(found, rho=found.rho / step)
            xpcv.io.write(target, xpcv.draw.lines(displayable(image, alpha), scaled))
        return {"lines": rows(rho=found.rho, theta=found.theta, votes=found.votes)}

    with chunks_on(scheduler, *inputs) as chunks:
        for_each_file(
            work,
            inputs,
            output,
            as_json,
            overwrite,
            table=("segments", ("start_x", "start_y", "end_x", "end_y"))
            if segments
            else ("lines", ("rho", "theta", "votes")),
        )
