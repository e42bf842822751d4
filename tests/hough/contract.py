import numpy as np

from tests.shared.contracts import entry, exempt


def crossing_lines():
    edges = np.eye(48, 72, 9, dtype=bool)
    edges[7, 4:60] = edges[3:40, 50] = True
    return (edges,)


exempt("a result", "hough.Lines", "hough.Accumulator")
entry("hough.lines", inputs=crossing_lines, whole_batch=True, budget=(11, 1))
entry(
    "hough.accumulate",
    lambda f, edges: f(edges, theta_step=0.1),
    crossing_lines,
    whole_batch=True,
    budget=(9, 0),
)
entry("hough.segments", inputs=crossing_lines, budget=(25, 2))


def disc(shape=(48, 72), center=(30.3, 22.6)):
    y, x = np.indices(shape)
    return ((200 / (1 + np.exp(np.hypot(x - center[0], y - center[1]) - 12))).astype(np.uint8),)


TEMPLATE = disc((37, 37), (18.2, 17.9))[0]

exempt("a result", "hough.Circles", "hough.Placements")
entry(
    "hough.circles",
    lambda f, image: f(image, (11, 13)),
    disc,
    unitless=True,
    tolerance=1e-3,
    budget=(76, 2),
)
entry(
    "hough.generalized",
    lambda f, image: f(image, TEMPLATE),
    disc,
    unitless=True,
    tolerance=1e-3,
    budget=(60, 2),
)
