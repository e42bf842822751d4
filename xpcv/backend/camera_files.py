"""Cameras as text: our JSON, OpenCV's YAML, and ROS's camera_info."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import PathLike, T, Tree
from xpcv.backend.arrays import to_numpy
from xpcv.backend.storage import atomic_path

TEXT_SUFFIXES = (".json", ".yml", ".yaml")
# As OpenCV's calibration sample and ROS name things.
_MATRICES = {"K": "camera_matrix", "distortion": "distortion_coefficients", "R": "R", "t": "T"}
_MODELS = {
    "plumb_bob": "pinhole",
    "rational_polynomial": "pinhole",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}


def is_text(path: PathLike) -> bool:
    return Path(path).suffix.lower() in TEXT_SUFFIXES


def _opencv_yaml(fields: dict[str, Tree]) -> str:
    """It holds only numbers and fixed words. OpenCV's header is no YAML that a library would write."""
    lines = ["%YAML:1.0", "---"]
    if "shape" in fields:
        lines += [f"image_width: {fields['shape'][1]}", f"image_height: {fields['shape'][0]}"]
    model = {4: "equidistant", 5: "plumb_bob", 8: "rational_polynomial"}[len(fields["distortion"])]
    lines += [f"distortion_model: {model}", f"fisheye_model: {int(fields['lens'] == 'fisheye')}"]
    for field, name in _MATRICES.items():
        matrix = np.reshape(fields[field], (1 if field == "distortion" else 3, -1))
        lines += [f"{name}: !!opencv-matrix", f"   rows: {matrix.shape[0]}", f"   cols: {matrix.shape[1]}"]
        lines += ["   dt: d", f"   data: [ {', '.join(f'{value:.16e}' for value in matrix.flat)} ]"]
    if "rms" in fields:
        lines.append(f"avg_reprojection_error: {fields['rms']:.6e}")
    return "\n".join(lines)


def write_camera(path: PathLike, fields: Mapping[str, object]) -> None:
    plain = {name: np.asarray(to_numpy(value)).tolist() for name, value in fields.items()}
    text = json.dumps(plain) if Path(path).suffix.lower() == ".json" else _opencv_yaml(plain)
    with atomic_path(path) as temporary:
        temporary.write_text(text + "\n")


def _numbers(node: Tree) -> NDArray[np.float64]:
    return np.array([float(value) for value in (np.ravel(node["data"] if isinstance(node, dict) else node))])


def _parse(text: str, is_json: bool) -> dict[str, Tree]:
    import yaml

    try:  # this loader builds only strings, lists and dicts, whatever the tags say
        nodes = (
            json.loads(text)
            if is_json
            else yaml.load(text.replace("%YAML:1.", "%YAML 1.", 1), yaml.BaseLoader)
        )
    except (yaml.YAMLError, json.JSONDecodeError) as error:
        raise ValueError(f"it is not {'JSON' if is_json else 'YAML'} ({error})") from error
    if not isinstance(nodes, dict):
        raise ValueError("it holds no named fields")
    return nodes if is_json and _MATRICES["K"] not in nodes else _from_opencv(nodes)


def _from_opencv(nodes: dict[str, Tree]) -> dict[str, Tree]:
    fields: dict[str, Tree] = {
        name: _numbers(nodes[key])
        for name, key in _MATRICES.items()
        if key in nodes or name in ("K", "distortion")
    }
    fields |= {name: fields[name].reshape(3, 3) for name in "KR" if name in fields and fields[name].size == 9}
    if len(fields["distortion"]) == 4 and not {"distortion_model", "fisheye_model"} & set(nodes):
        raise ValueError(
            "its four coefficients may be a fisheye's or a pinhole's; add the line 'fisheye_model: 1' if "
            "they came from cv2.fisheye, and otherwise 'fisheye_model: 0'"
        )
    if not fields["distortion"][8:].any():  # OpenCV pads the rational model to 14
        fields["distortion"] = fields["distortion"][:8]
    if (model := nodes.get("distortion_model", "plumb_bob")) not in _MODELS:
        raise ValueError(f"its distortion_model must be one of {', '.join(_MODELS)}, got {model!r:.40}")
    fields["lens"] = "fisheye" if str(nodes.get("fisheye_model")) == "1" else _MODELS[model]
    if "image_height" in nodes:
        fields["shape"] = int(nodes["image_height"]), int(nodes["image_width"])
    return fields


def read_camera(path: PathLike, build: Callable[..., T]) -> T:
    """`build` gets the camera's fields by name, and checks them."""
    try:
        text = Path(path).read_text("utf-8-sig")
        fields = _parse(text, Path(path).suffix.lower() == ".json")
        others = {name: fields[name] for name in ("R", "t", "shape", "lens") if name in fields}
        return build(fields["K"], distortion=fields["distortion"], **others)
    except KeyError as error:
        raise ValueError(f"cannot load {path} as a camera: it lacks {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"cannot load {path} as a camera: {error}") from error
