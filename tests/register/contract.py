import numpy as np

from tests.shared.contracts import entry, exempt
from tests.shared.support import photo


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
    budget=(76, 10),
)
entry(
    "register.stitch",
    lambda f, a, b: f([a, b]).image,
    overlapping,
    batches=False,
    mismatch=0.02,
    budget=(210, 13),
)


exempt("a result", "register.Stabilized")
entry(
    "register.stabilize",
    lambda f, clip: list(f(clip)),
    lambda: (np.stack([photo()[30:90, x : x + 70] for x in (20, 23, 21)]) / 255,),
    images=False,
    tolerance=0.01,
    budget=(182, 7),
)


exempt("a result", "register.Drift")
entry(
    "register.phase_correlation",
    lambda f, a, b: f(a, b).model.matrix,
    overlapping,
    batches=False,
    unitless=True,
    tolerance=1e-3,
    budget=(34, 7),
)
entry(
    "register.drift",
    lambda f, clip: [each.matrix for each in f(clip)],
    lambda: (np.stack([photo()[30:90, x : x + 70] for x in (20, 23, 21)]),),
    images=False,
    tolerance=1e-3,
    budget=(57, 12),
)
