import numpy as np

from tests.flow.test_coarse_to_fine import FAST, texture
from xpcv import flow, metrics


@FAST
def test_robust_flow_keeps_an_edge_and_ignores_a_change_of_light(xp):
    back, front, square = (
        texture((80, 100)),
        texture((80, 100), 1) + 60,
        np.pad(np.ones((36, 36), bool), ((22,), (32,))),
    )
    a, b = np.where(square, front, back), np.where(np.roll(square, 3, 1), np.roll(front, 3, 1), back)
    truth = square[..., None] * (3.0, 0.0)
    robust, smooth = (
        metrics.endpoint_error(xp.run(method, a, b), truth) for method in (flow.robust, flow.horn_schunck)
    )
    assert robust < min(0.1, smooth / 2)
    assert metrics.endpoint_error(xp.run(flow.robust, a, b + 15), truth) < 0.15
