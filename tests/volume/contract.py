import numpy as np

from tests.shared.contracts import entry, exempt
from tests.volume.scenes import balls


def stack():
    return (balls()[0].astype(np.float32),)


def mask():
    return (balls()[1] > 0,)


exempt("a result", "volume.Blobs")
entry("volume.gaussian", lambda f, v: f(v, 1.5, spacing=(2, 1, 1)), stack, images=False, budget=(2, 0))
entry("volume.median", lambda f, v: f(v, 3), stack, images=False, budget=(5, 0))
entry("volume.resize", lambda f, v: f(v, (9, 11, 30)), stack, images=False, budget=(2, 0))
entry("volume.warp", lambda f, v: f(v, np.eye(4)[:3] + 0.01), stack, images=False, budget=(70, 0))
entry("volume.threshold", lambda f, v: f(v), stack, images=False, budget=(9, 0))
entry("volume.erode", lambda f, v: f(v, 2), stack, images=False, budget=(12, 0))
entry("volume.dilate", lambda f, v: f(v, 2), mask, images=False, budget=(12, 0))
entry("volume.opening", lambda f, v: f(v, 2), mask, images=False, budget=(24, 0))
entry("volume.closing", lambda f, v: f(v, 2), stack, images=False, budget=(24, 0))
entry("volume.fill_holes", lambda f, v: f(v), mask, images=False, budget=(24, 1))
entry("volume.label", lambda f, v: f(v), mask, images=False, budget=(7, 0))
entry("volume.distance", lambda f, v: f(v, spacing=(2, 1, 1)), mask, images=False, budget=(4, 0))
entry(
    "volume.watershed",
    lambda f, v, markers: f(v, markers),
    lambda: (-stack()[0], stack()[0] > 190),
    images=False,
    budget=(14, 1),
)
entry(
    "volume.measure",
    lambda f, labels, v: f(labels, v),
    lambda: (*mask(), *stack()),
    images=False,
    budget=(230, 7),
)
entry("volume.objects", lambda f, v: f(v), stack, mismatch=0.002, images=False, budget=(351, 38))
entry(
    "volume.blobs",
    lambda f, v: f(v, min_sigma=2, max_sigma=3, threshold=80),
    stack,
    images=False,
    tolerance=1e-3,
    budget=(281, 5),
)
