import numpy as np

from tests.flow.test_coarse_to_fine import FAST, texture
from tests.flow.test_track import moved
from xpcv import flow, metrics


@FAST
def test_horn_schunck_takes_a_start_and_alpha_in_the_images_units(xp):
    a = texture((60, 80))
    b, truth = moved(a, 7, 0), np.full((60, 80, 2), (7.0, 0.0))
    alone, *started = (
        metrics.endpoint_error(xp.run(flow.horn_schunck, a, b, levels=1, start=start), truth)
        for start in (None, "lucas_kanade", truth + 0.5)
    )
    assert alone > 2 and max(started) < 0.1
    noisy = b + np.random.default_rng(0).normal(0, 3, b.shape)
    rough, scaled, smooth = (
        xp.run(flow.horn_schunck, a * k, noisy * k, alpha=alpha) for k, alpha in [(1, 3), (100, 300), (1, 30)]
    )
    np.testing.assert_allclose(rough, scaled, atol=0.02)
    assert smooth[..., 0].std() < rough[..., 0].std() / 2
