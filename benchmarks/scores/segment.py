"""How well superpixels follow the boundaries that people drew."""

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
