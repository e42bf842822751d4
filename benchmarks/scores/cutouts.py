"""The accuracy of finding pages, and of GrabCut."""

import csv

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer


def labelled(folder, table):
    for name, *numbers in list(csv.reader(data(folder, table).read_text().splitlines()))[1:]:
        yield data(folder, name), np.array(numbers, float)


@scorer
def pages():
    found = 0
    for path, truth in labelled("pages", "corners.csv"):
        corners = xpcv.transform.find_page(image := xpcv.io.read(path))
        found += bool(
            len(corners)
            and np.hypot(*(corners - truth.reshape(4, 2)).T).max() < np.hypot(*image.shape[:2]) / 100
        )
    yield Score("Pages found, of 5", found, 5, True, note="photos by Andrew Campbell; model-labelled corners")


@scorer
def grabcut():
    overlaps = []
    for path, box in labelled("foreground", "boxes.csv"):
        found, truth = (
            xpcv.segment.grabcut(xpcv.io.read(path), box),
            xpcv.io.read(path.with_name(f"{path.stem}_mask.png")) > 0,
        )
        overlaps.append((found & truth).sum() / (found | truth).sum())
    yield Score(
        "GrabCut, IoU",
        round(float(np.mean(overlaps)), 3),
        0.6,
        True,
        note="12 of Penn-Fudan (Wang et al. 2007)",
    )
