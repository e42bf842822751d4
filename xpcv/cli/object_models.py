"""Training, loading and scoring object detectors from a folder and a table of boxes."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import xpcv
from xpcv._typing import BackendName
from xpcv.backend.progress import track
from xpcv.backend.storage import saved_kind
from xpcv.cli.edge_models import save_curve
from xpcv.cli.images import alpha_of, read_image
from xpcv.cli.jobs import list_files, protect_inputs
from xpcv.cli.reports import Report, complain

if TYPE_CHECKING:
    from xpcv.io._boxes import Labels

KINDS = {"hog": "HogDetector", "parts": "PartsDetector"}
_LOWEST_SCORE = -1.1  # the whole curve is scored, not just the part above the default threshold


def is_table(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def labelled_files(inputs: Sequence[Path], table: Path, label: str | None) -> dict[Path, "Labels"]:
    """Each image that the table names, within an input folder or relative to the table, with its boxes."""
    files, labelled = list_files(inputs), {}
    by_name: dict[Path, list[Path]] = {}
    for path, name in files.items():
        by_name.setdefault(name, []).append(path)
    by_place = {path.resolve(): path for path in files}
    for text, labels in xpcv.io.read_boxes(table, label=label).items():
        beside = by_place.get((table.parent / text).resolve())
        paths = by_name.get(Path(text), [beside] if beside else [])
        if len(paths) > 1 or (paths and paths[0] in labelled):
            raise ValueError(f"{text} in {table} is ambiguous; name each image in one way, with its folder")
        if paths:
            labelled[paths[0]] = labels
        elif any(given.is_dir() for given in inputs):
            raise ValueError(f"{table} names {text}, which is not among the images")
    if not labelled:
        raise ValueError(f"{table} names none of the images")
    if skipped := len(files) - len(labelled):
        complain(
            f"skipping {skipped} images that {table} does not name; a row with only a name means no object"
        )
    return labelled


def _negative_files(given: Sequence[Path]) -> list[Path]:
    """Images, those in folders, and those that tables name."""
    listed = [table.parent / name for table in given if is_table(table) for name in xpcv.io.read_boxes(table)]
    return list(list_files([*listed, *(path for path in given if not is_table(path))]))


def train(
    method: str,
    inputs: Sequence[Path],
    table: Path,
    label: str | None,
    negatives: Sequence[Path],
    output: Path,
    backend: BackendName,
) -> Report:
    files, backgrounds = labelled_files(inputs, table, label), _negative_files(negatives)
    protect_inputs([table, *negatives, *files, *backgrounds], [output])
    images = {path: read_image(path, backend) for path in [*files, *backgrounds]}
    from xpcv.detect._detectors import MIN_SIDE

    for path, labels in files.items():
        height, width = images[path].shape[:2]
        for x0, y0, x1, y1 in labels.boxes.tolist():
            if min(min(x1, width) - max(x0, 0), min(y1, height) - max(y0, 0)) < MIN_SIDE:
                box = f"({x0:g}, {y0:g}, {x1:g}, {y1:g})"
                raise ValueError(f"{table}: the box {box} is tiny or outside {path}; boxes are in pixels")
    detector = getattr(xpcv.detect, KINDS[method])()
    detector.fit(
        [images[path] for path in files],
        [labels.boxes for labels in files.values()],
        ignore=[labels.ignore for labels in files.values()],
        negatives=[images[path] for path in backgrounds if path not in files],
        progress=True,
        has_alpha=alpha_of(*images.items()),
    ).save(output)
    objects = sum(len(labels.boxes) for labels in files.values())
    return {"output": output, "images": len(files), "objects": objects, "negatives": len(backgrounds)}


def load(model: Path) -> "xpcv.detect.HogDetector | xpcv.detect.PartsDetector":
    has_parts = saved_kind(model) == KINDS["parts"]
    return (xpcv.detect.PartsDetector if has_parts else xpcv.detect.HogDetector).load(model)


def evaluate(
    inputs: Sequence[Path],
    table: Path,
    label: str | None,
    model: Path,
    output: Path | None,
    backend: BackendName,
) -> Report:
    files, detector = labelled_files(inputs, table, label), load(model)
    protect_inputs([table, model, *files], [output])
    found = [
        detector.predict(
            image := read_image(path, backend), threshold=_LOWEST_SCORE, has_alpha=alpha_of((path, image))
        )
        for path in track(list(files), "Detecting", sys.stderr.isatty())
    ]
    truths, ignore = zip(*files.values(), strict=True)
    scores = xpcv.metrics.detections(found, truths, ignore=ignore)
    if output is not None:
        save_curve(scores, output)
    return {"images": len(files), "objects": sum(map(len, truths)), **vars(scores)}
