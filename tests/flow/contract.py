from tests.shared.contracts import entry, exempt
from tests.shared.support import photo


def frames():
    return photo()[8:40, 30:62], photo()[9:41, 28:60]


exempt("a result", "flow.Tracks")
entry("flow.lucas_kanade", inputs=frames, unitless=True, whole_batch=True, budget=(19, 0), tolerance=1e-3)
for name, launches in (("horn_schunck", 29), ("robust", 30)):
    entry(
        f"flow.{name}",
        lambda f, a, b: f(a, b, iterations=1),
        frames,
        unitless=True,
        whole_batch=True,
        budget=(launches, 0),
        tolerance=1e-3,
    )
entry(
    "flow.track",
    lambda f, a, b: f(a, b, [(12, 15), (20.5, 11), (2, 28)], window=11),
    frames,
    unitless=True,
    whole_batch=True,
    budget=(51, 0),
    tolerance=1e-3,
)
