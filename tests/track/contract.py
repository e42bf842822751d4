import numpy as np

from tests.shared.contracts import entry, exempt

exempt("a result", "track.TrackedBox")
entry(
    "track.BoxTracker",
    lambda kind, image: kind(image, (0, 0, 30, 24)).update(image).box,
    batches=False,
    unitless=True,
    tolerance=1e-3,
    budget=(239, 2),
)
entry(
    "track.link",
    lambda f, *frames: f(frames, max_distance=3),
    lambda: (np.array([(0.0, 0), (9, 9)]), np.array([(8.0, 9), (1, 1), (20, 3)])),
    images=False,
    budget=(3, 1),
)
