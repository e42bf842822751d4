"""A reconstruction as a PLY file, or as a model in COLMAP's text format."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path

from xpcv._typing import Array, PathLike
from xpcv.backend.arrays import host_namespace as xp
from xpcv.backend.ply import write_ply
from xpcv.backend.storage import atomic_path
from xpcv.camera._pinhole import Camera
from xpcv.geometry._matrices import rotation_vector

# COLMAP puts the first pixel's centre here.
_HALF = 0.5


def _line(*values: object) -> str:
    return " ".join(map(str, values))


def _lens(camera: Camera) -> str:
    (fx, skew, cx), (_, fy, cy), _ = camera.K.tolist()
    if skew:
        raise ValueError("COLMAP's cameras have no skew; save a .ply, or calibrate without skew")
    terms, (height, width) = camera.distortion.tolist(), camera.shape or (0, 0)
    if camera.lens == "fisheye":
        model = "OPENCV_FISHEYE"
    elif any(terms[4:]):
        model, terms = "FULL_OPENCV", [*terms, 0, 0, 0][:8]
    else:
        model, terms = ("OPENCV", terms[:4]) if any(terms) else ("PINHOLE", [])
    return _line(model, width, height, fx, fy, cx + _HALF, cy + _HALF, *terms)


def _colmap(
    names: Sequence[str],
    cameras: list[Camera | None],
    points: Array,
    colors: Array,
    observations: tuple[Array, ...],
) -> dict[str, list[str]]:
    (views, owners, pixels), images = observations, []
    lenses: dict[str, int] = {}
    tracks: list[list[int]] = [[] for _ in points]
    errors = xp.zeros(len(views))
    for view, camera in enumerate(cameras):
        if camera is None:
            continue
        own, turn = views == view, rotation_vector(camera.R)
        half = math.hypot(*turn) / 2
        quaternion = math.cos(half), *(turn / 2 * xp.sinc(half / math.pi))
        images.append(
            _line(
                view + 1,
                *quaternion,
                *camera.t,
                lenses.setdefault(_lens(camera), len(lenses) + 1),
                names[view],
            )
        )
        seen = list(zip((pixels[own] + _HALF).tolist(), owners[own].tolist(), strict=True))
        images.append(_line(*(_line(*xy, owner + 1) for xy, owner in seen)))
        for index, (_, owner) in enumerate(seen):
            tracks[owner] += view + 1, index
        errors[own] = xp.hypot(*(camera.project(points[owners[own]]) - pixels[own]).T)
    means = xp.bincount(owners, errors) / xp.bincount(owners)
    rows = enumerate(zip(points.tolist(), colors.tolist(), means, tracks, strict=True), 1)
    return {
        "cameras.txt": [_line(number, lens) for lens, number in lenses.items()],
        "images.txt": images,
        "points3D.txt": [
            _line(number, *xyz, *rgb, error, *track) for number, (xyz, rgb, error, track) in rows
        ],
    }


def check_target(path: PathLike, names: Sequence[str]) -> None:
    """Refuse what could not be saved."""
    if (target := Path(path)).suffix.lower() == ".ply":
        return
    if target.is_file() or (target.suffix[1:].isalpha() and not target.is_dir()):
        raise ValueError(f"{path} must be a .ply or a folder")
    if bad := [name for name in names if name.split() != [name]]:
        raise ValueError(
            f"COLMAP's text format cannot hold a name with spaces, such as {bad[0]!r}; rename it"
        )


def save_scene(
    path: PathLike,
    names: Sequence[str] | None,
    cameras: list[Camera | None],
    points: Array,
    colors: Array,
    observations: tuple[Array, ...],
) -> None:
    names = [str(each) for each in (range(len(cameras)) if names is None else names)]
    if len(names) != len(cameras):
        raise ValueError(f"names must be one for each of {len(cameras)} images, got {len(names)}")
    check_target(path, names)
    if Path(path).suffix.lower() == ".ply":
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            write_ply(
                file, dict(zip(("x", "y", "z", "red", "green", "blue"), (*points.T, *colors.T), strict=True))
            )
        return
    files = _colmap(names, cameras, points, colors, observations)
    Path(path).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        for name, lines in files.items():
            stack.enter_context(atomic_path(Path(path, name))).write_text("\n".join([*lines, ""]), "utf-8")
