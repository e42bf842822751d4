import numpy as np

from xpcv import edges


def test_sobel_thresholds_are_per_pixel(xp):
    ramp = np.tile(2 * np.arange(20, dtype=np.uint8), (5, 1))
    assert (
        xp.run(edges.sobel, ramp, threshold=1.9)[:, 1:-1].all()
        and not xp.run(edges.sobel, ramp, threshold=2.1).any()
    )
