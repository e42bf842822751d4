import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import typer

import xpcv
from xpcv._typing import Array
from xpcv.cli.images import alpha_of, read_image, write_image
from xpcv.cli.jobs import choose_backend, protect_inputs
from xpcv.cli.options import Backend, Json
from xpcv.cli.reports import complain, report

if TYPE_CHECKING:
    from xpcv.geometry import Transform


def _write_moved(source: Path, output: Path, transform: "Transform") -> None:
    """The moved points with all else that their file says of them. Normals turn with the points."""
    from xpcv.io._points import NORMALS, read_cloud, write_cloud

    transform, (points, columns, skipped) = xpcv.backend.to_numpy(transform), read_cloud(source)
    columns = {f"column{i + 1}": points[:, i] for i in range(3, points.shape[1])} | columns
    if points.shape[1] >= 3 and set(NORMALS) <= set(columns):
        normals = np.stack([columns[name] for name in NORMALS], axis=1) @ np.linalg.inv(
            np.asarray(transform.matrix)[:3, :3]
        )
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
        columns |= dict(zip(NORMALS, normals.T, strict=True))
    if lost := skipped + write_cloud(output, np.asarray(transform(points[:, :3])), columns):
        complain(f"{output} lacks what {source} says under: {', '.join(lost)}")


def run(
    source: Annotated[Path, typer.Argument(help="The point file or image to move.")],
    target: Annotated[Path, typer.Argument(help="The point file or image to lay it on.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write the moved points or image.")
    ] = None,
    model: Annotated[
        Literal["translation", "rigid", "similarity", "affine"], typer.Option(help="The kind of transform.")
    ] = "rigid",
    start: Annotated[
        Literal["identity", "centroid", "any"], typer.Option(help="The first guess; any searches every pose.")
    ] = "identity",
    voxel: Annotated[
        float | None, typer.Option(help="With --start any, the spacing to compare shapes at.")
    ] = None,
    metric: Annotated[
        Literal["point", "plane"] | None, typer.Option(help="By default plane, for a curved surface.")
    ] = None,
    loss: Annotated[
        Literal["geman_mcclure", "huber", "tukey", "cauchy", "sparse", "squared"],
        typer.Option(help="How much far points count."),
    ] = "geman_mcclure",
    max_distance: Annotated[float | None, typer.Option(help="Ignore points farther apart than this.")] = None,
    backend: Backend = "auto",
    as_json: Json = False,
) -> None:
    """Align two point clouds, or the edges of two images, by iterative closest points."""
    from xpcv.io._points import POINT_SUFFIXES

    device = choose_backend(backend)
    protect_inputs([source, target], [output])

    def read(path: Path) -> tuple[Array, Array | None]:
        """The points or edges, and the image if the file is one. Columns after z play no part in the fit."""
        if path.suffix.lower() in POINT_SUFFIXES:
            return xpcv.io.read_points(path, backend=device)[:, :3], None
        image = read_image(path, device)
        return xpcv.edges.canny(image, has_alpha=alpha_of((path, image))), image

    (moving, image), (fixed, canvas) = read(source), read(target)
    if start == "any" and (image is not None or canvas is not None):
        raise ValueError("--start any is for 3-D points; `xpcv match` aligns images from any pose")
    kind = getattr(xpcv.geometry, model.title())
    refine = functools.partial(
        xpcv.fit.icp, moving, fixed, model=kind, metric=metric, loss=loss, max_distance=max_distance
    )
    if start == "any":
        found = xpcv.fit.register_clouds(moving, fixed, voxel=voxel)
        if (model, metric, loss, max_distance) != ("rigid", None, "geman_mcclure", None):
            found = refine(start=found.model)
    else:
        found = refine(start=None if start == "identity" else start)
    transform = found.model
    if output is not None and image is None:
        _write_moved(source, output, transform)
    elif output is not None and image is not None:
        shape = (image if canvas is None else canvas).shape[:2]
        alpha = alpha_of((source, image))
        write_image(output, xpcv.transform.warp(image, transform, shape=shape, has_alpha=alpha), alpha)
    result = {"matrix": transform.matrix, "rms": found.rms, "inliers": found.inliers.sum()}
    report(
        {"output": output, **result, "points": len(found.inliers), "iterations": found.iterations}, as_json
    )
