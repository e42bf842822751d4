import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import xpcv
from xpcv._typing import Array, HasAlpha
from xpcv.backend.progress import track
from xpcv.cli.images import alpha_of, read_image, write_image
from xpcv.cli.jobs import choose_backend, for_each_file, protect_inputs
from xpcv.cli.options import Backend, Inputs, Json, Overwrite
from xpcv.cli.reports import Report, report

# No flat picture holds all that a fisheye sees, so the view ends this far from the axis at depth 1: 70°.
_MAX_RADIUS = 2.75


def _framing(camera: "xpcv.camera.Camera", shape: tuple[int, int], whole: bool) -> Array:
    """The K of a picture of that shape that lies inside the photo, or holds all of it."""
    size, (fx, fy) = np.array(shape[::-1]) - 1.0, camera.K.diagonal()[:2]
    across = np.linspace(-_MAX_RADIUS, _MAX_RADIUS, 2001)
    angles = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    plane = across[1000:, None, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    pixels = camera.project(np.dstack([plane, np.ones(plane.shape[:2])]))
    shown = np.logical_and.accumulate(((pixels >= 0) & (pixels <= size)).all(axis=2))
    outline = plane[np.maximum(shown.sum(axis=0) - 1, 1), np.arange(len(angles))] * (fx, fy)
    if whole:
        middle, zoom = (outline.max(axis=0) + outline.min(axis=0)) / 2, min(size / np.ptp(outline, axis=0))
    else:
        middle = (outline[[0, 180], [0, 1]] + outline[[360, 540], [0, 1]]) / 2
        zoom = 0.5 / (abs(outline - middle) / size).max(axis=1).min()
    cx, cy = size / 2 - zoom * middle
    return np.array([[zoom * fx, 0, cx], [0, zoom * fy, cy], [0, 0, 1]])


def run(
    inputs: Inputs,
    camera: Annotated[Path, typer.Option(help="A calibration: .npz, .json, or the YAML of OpenCV or ROS.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A photo, a video, or a folder.")],
    whole: Annotated[bool, typer.Option("--whole", help="Keep the whole view, with black margins.")] = False,
    backend: Backend = "auto",
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Take a lens's distortion out of photos or a video, and print the new K."""
    from xpcv.backend.arrays import like, namespace
    from xpcv.camera._lens import distorted_grid
    from xpcv.camera._pinhole import check_size, posed
    from xpcv.io._read import SUFFIXES

    device, lens = choose_backend(backend), posed(xpcv.camera.Camera.load(camera), np.eye(3), np.zeros(3))
    maps: dict[tuple[int, int], tuple[Array, Array]] = {}

    def straighten(image: Array, name: Path, has_alpha: HasAlpha) -> tuple[Array, Array]:
        check_size(lens, shape := (image.shape[0], image.shape[1]), str(name))
        if shape not in maps:
            maps.clear()
            inner = _framing(lens, shape, whole)
            numbers = (like(each, image) for each in (np.linalg.inv(inner), lens.distortion, lens.K))
            backward, coefficients, sensor = numbers
            with np.errstate(all="ignore"):
                maps[shape] = (
                    inner,
                    distorted_grid(backward, coefficients, sensor, shape, namespace(image).float32),
                )
        return xpcv.transform.remap(image, maps[shape][1], fill=0, has_alpha=has_alpha), maps[shape][0]

    def work(source: Path, target: Path | None) -> Report:
        image = read_image(source, device)
        straight, inner = straighten(image, source, alpha := alpha_of((source, image)))
        write_image(target or output, straight, alpha)
        return {"K": inner}

    if len(inputs) > 1 or (clip := inputs[0]).is_dir() or clip.suffix.lower() in SUFFIXES:
        for_each_file(work, inputs, output, as_json, overwrite, suffix=None)
        return
    protect_inputs([clip, camera], [output])
    frames, result = xpcv.io.read_frames(clip, backend=device), dict[str, object](input=clip, output=output)

    def straightened() -> Iterator[Array]:
        for count, frame in enumerate(track(frames, "Frames", sys.stderr.isatty(), frames.count), 1):
            straight, inner = straighten(frame, clip, "auto")
            result.update(frames=count, K=inner)
            yield straight

    xpcv.io.write_frames(output, straightened(), like=frames)
    report(result, as_json)
