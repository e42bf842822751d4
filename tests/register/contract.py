import numpy as np

from tests.contract.registry import color_photo, entry, exempt
from tests.support import photo


def overlapping():
    return photo()[:64, 20:84], photo()[5:69, 33:97]


exempt("a result", "register.Alignment", "register.Panorama", "register.NoOverlap")
entry(
    "register.align",
    lambda f, a, b: f(a, b).model.matrix,
    overlapping,
    batches=False,
    unitless=True,
    tolerance=1e-3,
)
entry("register.stitch", lambda f, a, b: f([a, b]).image, overlapping, batches=False, mismatch=0.02)
entry("draw.matches", lambda f, a, b: f(a, b, [(3, 4)], [(9, 2.5)]), lambda: 2 * color_photo(), batches=False)
entry("draw.hog", inputs=lambda: (np.random.default_rng(0).random((2, 3, 36)),), images=False, mismatch=0.001)
