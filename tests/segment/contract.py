import numpy as np

from tests.shared.contracts import entry, gray_photo
from tests.shared.support import photo
from xpcv.backend.arrays import namespace

entry(
    "segment.superpixels",
    lambda f, image: f(image, 12, iterations=2),
    unitless=True,
    mismatch=0.002,
    budget=(62, 5),
)
entry("segment.felzenszwalb", unitless=True, mismatch=0.01, budget=(39, 1))
entry(
    "segment.by_clustering",
    lambda f, image: f(image, k=3, position_weight=0.5),
    unitless=True,
    mismatch=0.002,
    budget=(24, 1),
)
entry(
    "segment.objects",
    inputs=lambda: (photo("coins", 2)[45:110, 10:90],),
    unitless=True,
    mismatch=0.002,
    budget=(54, 4),
)
entry(
    "segment.motion", lambda f, flow: f(flow, 2), lambda: (np.dstack(gray_photo() * 2) / 50,), budget=(8, 1)
)


def after_stillness(kind, image):
    background = kind()
    still = [background.apply(image) for _ in range(6)]
    return still[-1], background.apply(namespace(image).roll(image, 9, axis=0))


entry("segment.Background", after_stillness, batches=False, unitless=True, mismatch=0.002, budget=(92, 0))
entry(
    "segment.grabcut",
    lambda f, image: f(image, (10, 0, 50, 40)),
    unitless=True,
    mismatch=0.01,
    budget=(16, 1),
)
