"""The accuracy of superpixels, and of counting nuclei and blood cells."""

import csv

import numpy as np
from scipy import ndimage

import xpcv
from benchmarks.registry import Score, data, scorer

CREDIT = "BSDS500, every fifth validation image (Arbeláez, Maire, Fowlkes and Malik 2011)"


def recall(labels, boundaries):
    """The share of drawn pixels with a superpixel boundary in their 5×5 window."""
    rim = np.zeros(labels.shape, bool)
    rim[:, :-1] = labels[:, 1:] != labels[:, :-1]
    rim[:-1] |= labels[1:] != labels[:-1]
    return ndimage.maximum_filter(rim, 5)[boundaries > 0].mean()


def undersegmentation(labels, segments):
    """Over each overlap of a superpixel and a segment, the lesser of its parts inside and outside."""
    overlaps = np.zeros((labels.max() + 1, int(segments.max()) + 1))
    np.add.at(overlaps, (labels, segments), 1)
    return np.minimum(overlaps, overlaps.sum(axis=1, keepdims=True) - overlaps).sum() / labels.size


def evaluate(divide, split="val"):
    scores = []
    for path in sorted(data("bsds500", "images", split).glob("*.jpg"))[::5]:
        labels = divide(xpcv.io.read(path))
        with np.load(data("bsds500", "groundTruth", split, f"{path.stem}.npz")) as truth:
            found = np.mean([recall(labels, each) for each in truth["boundaries"]])
            scores.append(
                (found, np.mean([undersegmentation(labels, each) for each in truth["segmentation"]]))
            )
    return np.mean(scores, axis=0).round(3).tolist()


@scorer
def at_most_400():
    found, leaked = evaluate(lambda image: xpcv.segment.superpixels(image, 400))
    yield Score("400 superpixels, boundary recall", found, 0.82, higher=True, note=CREDIT)
    yield Score("400 superpixels, undersegmentation", leaked, 0.119, higher=False, note=CREDIT)


def f1(found, truth):
    """Objects match if they overlap by more than half of their union."""
    shared = np.zeros((found.max() + 1, int(truth.max()) + 1))
    np.add.at(shared, (found, truth), 1)
    union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    matches = np.count_nonzero(2 * shared[1:, 1:] > union[1:, 1:])
    return 2 * matches / (found.max() + len(np.unique(truth[truth > 0])))


def nuclei_of(kind):
    with data("nuclei", "index.csv").open(newline="") as file:
        names = [name for name, own, *_ in csv.reader(file) if own == kind]
    return [[xpcv.io.read(data("nuclei", folder, name)) for folder in ("images", "labels")] for name in names]


def with_speck(image):
    y, x = np.indices(image.shape[:2])
    image = image.astype(np.uint16)
    image[np.hypot(x - 40, y - 40) <= 4] = 20 * image.max()
    return image


@scorer
def nuclei():
    note = "Data Science Bowl 2018 (Caicedo et al. 2019), with K. Lopuhin's fixes"
    for name, kind, prepare, target in (
        ("fluorescent", "fluorescence", np.asarray, 0.84),
        ("fluorescent, with a bright speck", "fluorescence", with_speck, 0.81),
        ("stained", "stained", np.asarray, 0.76),
    ):
        scores = [f1(xpcv.segment.objects(prepare(image)), truth) for image, truth in nuclei_of(kind)]
        yield Score(f"Nuclei, {name}, F1", round(float(np.mean(scores)), 3), target, True, note)
    empty = sum(not xpcv.segment.objects(image).any() for image, _ in nuclei_of("empty"))
    yield Score("Empty fields with no object, of 8", empty, 5, True, note)


@scorer
def smears():
    boxes = {}
    with data("smears", "boxes.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if "platelet" not in ",".join(row.values()).lower():
                boxes.setdefault(row["image"], []).append(
                    [float(row[key]) for key in ("x0", "y0", "x1", "y1")]
                )
    dark, recalls = 0, []
    for name, truths in boxes.items():
        image = xpcv.io.read(data("smears", name))
        labels, gray = xpcv.segment.objects(image), xpcv.color.to_gray(image)
        table = xpcv.regions.measure(labels)
        found = np.column_stack([table[key] for key in ("x0", "y0", "x1", "y1")])
        dark += bool(labels.any() and gray[labels > 0].mean() < gray[labels == 0].mean())
        recalls.append((xpcv.metrics.iou(truths, found).max(axis=1, initial=0) > 0.5).mean())
    note = "BCCD (Shenggan, cosmicad and akshaylamba)"
    yield Score("Blood smears whose cells are taken to be dark, of 10", dark, 9, True, note)
    yield Score("Blood cells, recall", round(float(np.mean(recalls)), 3), 0.6, True, note)
