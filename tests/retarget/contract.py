import numpy as np

from tests.shared.contracts import entry
from tests.shared.support import photo


def small_photo():
    return (photo()[20:38, 40:64],)


entry("retarget.carve", lambda f, image: f(image, (20, 21)), small_photo, budget=(10, 0))
entry("retarget.amplify", lambda f, image: f(image, 1.1), small_photo, mismatch=0.01, budget=(11, 0))
entry(
    "retarget.remove_object",
    inputs=lambda: (*small_photo(), np.pad(np.ones((4, 2), bool), ((7, 7), (11, 11)))),
    budget=(18, 4),
)
entry(
    "retarget.carve_video",
    lambda f, clip: f(clip, (19, 22)),
    lambda: (np.stack([photo()[20:38, x : x + 24] for x in (40, 41)]),),
    images=False,
    budget=(40, 4),
)
entry("retarget.saliency", unitless=True, whole_batch=True, budget=(18, 1), tolerance=1e-4)
entry("retarget.crop", lambda f, image: f(image, (15, 20)), budget=(19, 2))
