import numpy as np

from tests.shared.ops import case
from xpcv.draw._labels import tint_labels
from xpcv.draw._strokes import paint_strokes


def canvas(make):
    return make.values((*make.shape()[1:], make.each(3, 1)), np.uint8)


@case(paint_strokes, examples=6)
def strokes(make):
    image, count = canvas(make), make.each(9, 1, 0, 40)
    rows = make.rng.uniform(0, [90, 60, 90, 60, 4, 255, 255, 255], (count, 8)) - [20, 20, 20, 20, 0, 0, 0, 0]
    rows[1::4, 2:4] = rows[1::4, :2]  # dots
    rows[2::4, 3] = rows[2::4, 1]
    return image, rows


@case(tint_labels, examples=6)
def regions(make):
    image = canvas(make)
    labels = make.rng.integers(-2, 9, (20, 40)).repeat(4, 0).repeat(4, 1)[: len(image), : image.shape[1]]
    return image, labels.astype(make.choice(np.int32, np.int64)), make.values((5, 3)).round(), 0.25
