import dataclasses
from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, Count, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report, rows
from xpcv.cli.scheduling import Scheduler, chunks_on, preview

Method = Literal["harris", "shi_tomasi", "harris_laplace", "log", "dog", "sift"]


def run(
    inputs: Inputs,
    output: Output = None,
    method: Annotated[Method, typer.Option(help="The last four also find each point's scale.")] = "harris",
    count: Count = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Find corners, blobs or SIFT keypoints, and draw them over the photo, or list them in a .csv output."""
    device = choose_backend(backend)

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device, chunks)
        alpha = alpha_of((source, image))
        if method in ("harris", "shi_tomasi"):
            found = xpcv.features.corners(image, method=method, count=count, has_alpha=alpha)
        elif method in ("log", "dog"):
            found = xpcv.features.blobs(image, method=method, count=count, has_alpha=alpha)
        else:
            found = getattr(xpcv.features, method)(image, count=count, has_alpha=alpha)
        found = found if chunks is None else found.compute()
        if target is not None:
            image, step = preview(image)
            shown = dataclasses.replace(found, xy=found.xy / step, scale=found.scale / step)
            xpcv.io.write(target, xpcv.draw.points(displayable(image, alpha), shown))
        x, y = found.xy[:, 0], found.xy[:, 1]
        return {"corners": rows(x=x, y=y, scale=found.scale, angle=found.angle, response=found.response)}

    with chunks_on(scheduler, *inputs) as chunks:
        for_each_file(
            work,
            inputs,
            output,
            as_json,
            overwrite,
            table=("corners", ("x", "y", "scale", "angle", "response")),
        )
