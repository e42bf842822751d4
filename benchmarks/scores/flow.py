"""The accuracy of dense flow."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer

CREDIT = "Middlebury flow (Baker, Scharstein, Lewis, Roth, Black and Szeliski 2011)"


def read_scene(name):
    """Two frames and the true flow."""
    with np.load(data("flow", name, "flow10.npz")) as truth:
        return *(xpcv.io.read(data("flow", name, f"frame1{i}.png")) for i in (0, 1)), np.dstack(
            [truth["u"], truth["v"]]
        )


@scorer
def endpoint_errors():
    scenes = [read_scene(folder.name) for folder in sorted(data("flow").iterdir()) if folder.is_dir()]
    for name, method, target in [
        ("Lucas-Kanade", xpcv.flow.lucas_kanade, 0.55),
        ("Horn-Schunck", xpcv.flow.horn_schunck, 0.45),
        ("Robust", xpcv.flow.robust, 0.26),
    ]:
        error = np.mean([xpcv.metrics.endpoint_error(method(a, b), truth) for a, b, truth in scenes])
        yield Score(
            f"{name} flow, end-point error, px", round(float(error), 3), target, higher=False, note=CREDIT
        )
