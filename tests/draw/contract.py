import numpy as np

from tests.metrics.contract import strength_and_truths, vectors
from tests.shared.contracts import color_photo, entry, exempt
from xpcv.geometry import Circle
from xpcv.hough import Lines

LINES = Lines(np.array([10.0, 30.0]), np.array([0.3, 2.0]), np.array([9, 5]))

entry("draw.lines", lambda f, image: f(image, LINES), batches=False, budget=(4, 0))
entry("draw.segments", lambda f, image: f(image, [[(3, 4), (40.2, 20.1)]]), batches=False, budget=(4, 0))
entry("draw.points", lambda f, image: f(image, [(3, 4), (40.2, 20.1)]), batches=False, budget=(4, 0))
entry(
    "draw.labels",
    inputs=lambda: (*color_photo(), color_photo()[0][..., 0] // 64),
    mismatch=0.001,
    budget=(2, 0),
)


entry("draw.circles", lambda f, image: f(image, Circle((30, 20), 9)), batches=False, budget=(4, 0))


entry("draw.boxes", lambda f, image: f(image, [(3, 4, 40.2, 20.1)]), batches=False, budget=(4, 0))


entry("draw.flow", inputs=vectors, whole_batch=True, budget=(25, 0), mismatch=0.002)


exempt("plots a result", "draw.curve")
entry(
    "draw.boundary_errors",
    lambda f, a, b: f(a, b, threshold=0.3),
    strength_and_truths,
    images=False,
    budget=(5, 1),
)


entry(
    "draw.matches",
    lambda f, a, b: f(a, b, [(3, 4)], [(9, 2.5)]),
    lambda: 2 * color_photo(),
    batches=False,
    budget=(7, 0),
)
entry(
    "draw.hog",
    inputs=lambda: (np.random.default_rng(0).random((2, 3, 36)),),
    images=False,
    mismatch=0.001,
    budget=(24, 0),
)
entry(
    "draw.tracks",
    lambda f, image: f(image, [[(1, 2), (30, 9)], [(35, 20)]], [[0, 1], [1]]),
    batches=False,
    budget=(4, 0),
)
entry(
    "draw.polygons",
    lambda f, image: f(image, [(3, 4), (40.2, 20.1), (9, 30)], fill=True),
    batches=False,
    budget=(9, 0),
)
entry("draw.text", lambda f, image: f(image, "xp", (3, 4)), budget=(11, 0))
