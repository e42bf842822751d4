import numpy as np

from tests.contract.registry import entry, exempt
from xpcv.geometry import Circle


def disc(shape=(48, 72), center=(30.3, 22.6)):
    y, x = np.indices(shape)
    return ((200 / (1 + np.exp(np.hypot(x - center[0], y - center[1]) - 12))).astype(np.uint8),)


TEMPLATE = disc((37, 37), (18.2, 17.9))[0]

exempt("a result", "hough.Circles", "hough.Placements")
exempt("files", "io.read_points", "io.write_points")
entry("hough.circles", lambda f, image: f(image, (11, 13)), disc, unitless=True, tolerance=1e-3)
entry("hough.generalized", lambda f, image: f(image, TEMPLATE), disc, unitless=True, tolerance=1e-3)
entry("draw.circles", lambda f, image: f(image, Circle((30, 20), 9)), batches=False)
