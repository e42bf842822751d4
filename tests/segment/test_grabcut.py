import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

import xpcv
from xpcv.backend.host.segment.graph_cut import source_side


@pytest.mark.parametrize("seed", range(4))
def test_the_cut_is_as_small_as_scipys_flow(seed):
    rng, real = np.random.default_rng(seed), np.pad(np.ones((18, 18), bool), 1).ravel()
    steps = np.array([1, -1, 20, -20, 21, -21, 19, -19])
    others = (np.arange(400)[:, None] + steps) % 400
    room = rng.integers(0, 9, (400, 8), np.int32) * (real[:, None] & real[others])
    supply = rng.integers(-40, 41, 400, np.int32) * real
    graph = np.zeros((402, 402), np.int32)
    graph[np.arange(400)[:, None], others], graph[400, :400], graph[:400, 401] = (
        room,
        supply.clip(0),
        (-supply).clip(0),
    )
    side = np.r_[source_side(room, supply, steps), True, False]
    assert graph[side][:, ~side].sum() == csgraph.maximum_flow(csr_array(graph), 400, 401).flow_value


def test_a_disc_is_cut_out_from_a_box_or_a_stroke(xp):
    y, x = np.indices((50, 60))
    disc = np.hypot(x - 30, y - 25) < 14
    image = np.where(disc[..., None], (170, 90, 90), (90, 120, 90)) + np.random.default_rng(0).normal(
        0, 15, (50, 60, 3)
    )
    assert np.mean(xp.run(xpcv.segment.grabcut, image, (12, 7, 48, 43)) != disc) < 0.003
    assert (
        np.mean(
            xp.run(xpcv.segment.grabcut, image, foreground=np.hypot(x - 30, y - 25) < 8, background=y < 5)
            != disc
        )
        < 0.003
    )
