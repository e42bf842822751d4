"""Boundary detectors and their evaluator, on the Berkeley Segmentation Data Set."""

import functools
from pathlib import Path

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer

CREDIT = "BSDS500 (Arbeláez, Maire, Fowlkes and Malik 2011, and Berkeley's annotators)"


@functools.cache
def split(name, kind):
    files = sorted(data("bsds500", "images", name).glob("*.jpg"))
    truths = [data("bsds500", "groundTruth", name, f"{file.stem}.npz") for file in files]
    return list(map(xpcv.io.read, files)), [xpcv.io.read_annotations(file, kind=kind) for file in truths]


def validate(detect):
    images, truths = split("val", "boundaries")
    return xpcv.metrics.boundaries([detect(image) for image in images], truths)


def sobel_strength(image):
    magnitude = xpcv.filters.sobel(xpcv.color.to_gray(image)).magnitude
    return magnitude / magnitude.max()


def canny_strength(image):
    """The highest of 30 upper thresholds at which each pixel is an edge, at σ 2."""
    steps = np.linspace(0.5, 20, 30)
    return sum(xpcv.edges.canny(image, sigma=2, high=high) for high in steps) / len(steps)


@scorer
def evaluator():
    folder = data("bsds500", "bench_example")
    files = sorted((folder / "png").iterdir())
    truths = [xpcv.io.read_annotations(folder / "groundTruth" / f"{file.stem}.mat") for file in files]
    ours = xpcv.metrics.boundaries([xpcv.io.read(file) / 255 for file in files], truths, thresholds=5)
    error = np.abs(
        [ours.ods, ours.ois, ours.ap] - np.loadtxt(folder / "test_2" / "eval_bdry.txt")[[3, 6, 7]]
    ).max()
    yield Score(
        "Boundary evaluator, most off the official ODS, OIS or AP",
        round(error, 5),
        0.002,
        higher=False,
        note=CREDIT,
    )


@scorer
def detectors():
    """Also plots the curves, to benchmarks/output/boundary-curves.png."""
    classifier = xpcv.edges.PatchClassifier().fit(*split("train", "segmentation"))
    scores = {
        "Structured forest": validate(xpcv.edges.boundaries),
        "Patch classifier": validate(classifier.predict),
        "Canny": validate(canny_strength),
        "Sobel": validate(sobel_strength),
    }
    output = Path(__file__).parents[1] / "output"
    output.mkdir(exist_ok=True)
    xpcv.draw.curve(scores).figure.savefig(output / "boundary-curves.png", dpi=90)
    for name, target in (("Structured forest", 0.71), ("Patch classifier", 0.63)):
        note = f"OIS {scores[name].ois:.3f}, AP {scores[name].ap:.3f}; trained on the train split of {CREDIT}"
        yield Score(f"{name}, ODS on val", round(scores[name].ods, 3), target, higher=True, note=note)
