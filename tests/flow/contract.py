import numpy as np

from tests.contract.registry import entry, exempt
from tests.support import photo


def frames():
    return photo()[8:40, 30:62], photo()[9:41, 28:60]


def vectors():
    return (photo()[8:40, 30:70, :2] / 20 - 6,)


exempt("a result", "flow.Tracks", "register.Stabilized", "io.Frames")
exempt("files", "io.read_frames", "io.write_frames", "io.read_flow", "io.write_flow")
entry("flow.lucas_kanade", inputs=frames, unitless=True, syncs=0, tolerance=1e-3)
for name in ("horn_schunck", "robust"):
    entry(
        f"flow.{name}", lambda f, a, b: f(a, b, iterations=1), frames, unitless=True, syncs=0, tolerance=1e-3
    )
entry(
    "flow.track",
    lambda f, a, b: f(a, b, [(12, 15), (20.5, 11), (2, 28)], window=11),
    frames,
    unitless=True,
    syncs=0,
    tolerance=1e-3,
)
entry(
    "register.stabilize",
    lambda f, clip: list(f(clip)),
    lambda: (np.stack([photo()[30:90, x : x + 70] for x in (20, 23, 21)]) / 255,),
    images=False,
    tolerance=0.01,
)
entry("metrics.endpoint_error", inputs=lambda: (*vectors(), vectors()[0][::-1].copy()), syncs=0)
entry("draw.flow", inputs=vectors, syncs=0, mismatch=0.002)
