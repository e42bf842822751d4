import numpy as np

from tests.shared.ops import case
from xpcv.draw._labels import tint_labels
from xpcv.draw._strokes import paint_strokes
from xpcv.draw._text import blend_sheet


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


@case(blend_sheet, examples=6)
def sheets(make):
    images = make.values((*make.shape(), make.each(3, 1)), np.uint8)
    top, left = (int(make.rng.integers(side)) for side in images.shape[1:3])
    cover = make.rng.choice([0, 1, 90, 254, 255], (images.shape[1] - top, images.shape[2] - left, 1))
    sheet = np.dstack([make.rng.random((*cover.shape[:2], 3)) * cover, cover])
    return images, sheet.astype(np.uint16), left, top
