"""Training, loading and scoring boundary detectors from folders."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import xpcv
from xpcv._typing import Array, BackendName
from xpcv.backend.progress import track
from xpcv.backend.storage import atomic_path, saved_kind
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import list_files, protect_inputs
from xpcv.cli.reports import Report

_ANNOTATION_SUFFIXES = (".mat", ".npz", ".png", ".tif", ".tiff", ".npy")


def annotated_files(inputs: Sequence[Path], truths: Path) -> dict[Path, Path]:
    """Each image with the file under `truths` that has its name."""
    known = {name.with_suffix(""): path for path, name in list_files([truths], _ANNOTATION_SUFFIXES).items()}
    pairs = {}
    for path, name in list_files(inputs).items():
        if name.with_suffix("") not in known:
            raise ValueError(
                f"{path} has no annotation: {truths} holds no {name.with_suffix('')}.mat, .npz or .png"
            )
        pairs[path] = known[name.with_suffix("")]
    return pairs


def _read_pair(
    image_path: Path, truth_path: Path, kind: Literal["boundaries", "segmentation"], backend: BackendName
) -> tuple[Array, Array]:
    image, truths = (
        read_image(image_path, backend),
        xpcv.io.read_annotations(truth_path, kind=kind, backend=backend),
    )
    if image.shape[:2] != truths.shape[1:]:
        raise ValueError(f"{image_path} has shape {image.shape[:2]}, but {truth_path} has {truths.shape[1:]}")
    return image, truths


def train(
    method: str,
    inputs: Sequence[Path],
    truths: Path,
    output: Path,
    backend: BackendName,
    options: dict[str, int],
) -> Report:
    files = annotated_files(inputs, truths)
    protect_inputs([*files, *files.values()], [output])
    images, labels = zip(*(_read_pair(*pair, "segmentation", backend) for pair in files.items()), strict=True)
    alpha = alpha_of(*zip(files, images, strict=True))
    if method == "patches":
        options.pop("trees", None)
        xpcv.edges.PatchClassifier(**options).fit(images, labels, has_alpha=alpha, progress=True).save(output)
    else:
        checkpoint = output.with_name(f"{output.name}.trees")
        xpcv.edges.StructuredForest(**options).fit(
            images, labels, has_alpha=alpha, progress=True, checkpoint=checkpoint
        ).save(output)
        shutil.rmtree(checkpoint)
    return {"output": output, "images": len(images)}


def learned_detector(model: Path | None) -> Callable[..., Array]:
    """The bundled forest, or a saved forest or patch classifier."""
    if model is None:
        return xpcv.edges.boundaries
    kind = (
        xpcv.edges.PatchClassifier if saved_kind(model) == "PatchClassifier" else xpcv.edges.StructuredForest
    )
    return kind.load(model).predict


def _stored_strength(image: Array) -> Array:
    from xpcv.color._ranges import to_unit

    return to_unit(xpcv.color.to_gray(image))


def evaluate(
    inputs: Sequence[Path],
    truths: Path,
    model: Path | None,
    maps: bool,
    output: Path | None,
    backend: BackendName,
) -> Report:
    files = annotated_files(inputs, truths)
    protect_inputs([*files, *files.values()], [output])
    detect, strengths, annotations = _stored_strength if maps else learned_detector(model), [], []
    for pair in track(list(files.items()), "Detecting", sys.stderr.isatty()):
        image, boundaries = _read_pair(*pair, "boundaries", backend)
        strengths.append(detect(image))
        annotations.append(boundaries)
    scores = xpcv.metrics.boundaries(strengths, annotations, progress=sys.stderr.isatty())
    if output is not None:
        save_curve(scores, output)
    return {"images": len(files), **vars(scores)}


def save_curve(scores: "xpcv.metrics.BoundaryScores | xpcv.metrics.DetectionScores", output: Path) -> None:
    with atomic_path(output) as temporary:
        xpcv.draw.curve(scores).figure.savefig(temporary, format=output.suffix[1:] or "png")
