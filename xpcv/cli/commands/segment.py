from pathlib import Path
from typing import Annotated, Literal

import typer

import xpcv
from xpcv.backend.arrays import namespace
from xpcv.cli.images import alpha_of, displayable, read_image
from xpcv.cli.jobs import choose_backend, for_each_file
from xpcv.cli.options import Backend, Inputs, Json, Output, Overwrite
from xpcv.cli.reports import Report

Method = Literal["superpixels", "felzenszwalb", "kmeans", "mean_shift", "agglomerative", "objects"]
_OPTIONS = {
    "superpixels": {"count"},
    "felzenszwalb": {"scale"},
    "kmeans": {"count", "position-weight"},
    "mean_shift": {"bandwidth", "position-weight"},
    "agglomerative": {"count", "position-weight"},
    "objects": set(),
}


def run(
    inputs: Inputs,
    output: Output = None,
    method: Annotated[Method, typer.Option(help="How to divide the image.")] = "superpixels",
    count: Annotated[
        int | None, typer.Option("--count", "-k", min=1, help="Superpixels (400) or clusters (6).")
    ] = None,
    scale: Annotated[float | None, typer.Option(help="For felzenszwalb: more gives larger regions.")] = None,
    bandwidth: Annotated[float | None, typer.Option(help="For mean_shift, in the image's units.")] = None,
    position_weight: Annotated[float | None, typer.Option(help="For clustering; 0 is colour alone.")] = None,
    labels: Annotated[bool, typer.Option("--labels", help="Write the labels, and not an overlay.")] = False,
    overwrite: Overwrite = False,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Divide an image into regions, and draw them over it."""
    device = choose_backend(backend)
    given = {"count": count, "scale": scale, "bandwidth": bandwidth, "position-weight": position_weight}
    for name, value in given.items():
        if value is not None and name not in _OPTIONS[method]:
            raise ValueError(f"--{name} does not apply to --method {method}")

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device)
        alpha = alpha_of((source, image))
        if method == "superpixels":
            found = xpcv.segment.superpixels(image, count or 400, has_alpha=alpha)
        elif method == "felzenszwalb":
            found = xpcv.segment.felzenszwalb(image, scale=scale, has_alpha=alpha)
        elif method == "objects":
            found = xpcv.segment.objects(image, has_alpha=alpha)
        else:
            found = xpcv.segment.by_clustering(
                image,
                method=method,
                k=count,
                bandwidth=bandwidth,
                position_weight=position_weight or 0,
                has_alpha=alpha,
            )
        regions = int(namespace(found).max(found))
        if target is not None:
            exact = (".tif", ".tiff", ".npy", *([".png"] if regions < 2**16 else []))
            if labels and target.suffix.lower() not in exact:
                raise ValueError(
                    f"{target} would not keep {regions} labels exactly; use {' or '.join(exact)}"
                )
            xpcv.io.write(target, found if labels else xpcv.draw.labels(displayable(image, alpha), found))
        return {"regions": regions}

    for_each_file(work, inputs, output, as_json, overwrite)
