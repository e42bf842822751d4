import numpy as np
import pytest

from tests.segment.test_superpixels import patchwork, purity
from xpcv import segment


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3},
        {"k": 3, "superpixels": 40},
        {"method": "mean_shift", "bandwidth": 30},
        {"method": "agglomerative", "k": 3, "superpixels": 90},
    ],
)
def test_clustering_finds_the_colours(xp, options):
    image, truth = patchwork(2)
    labels = xp.run(segment.by_clustering, image, **options)
    sizes = np.bincount(labels.ravel())
    assert (
        len(sizes) == 4
        and sizes[0] == 0
        and sizes[1] >= sizes[2] >= sizes[3]
        and purity(labels, truth) > 0.99
    )


def test_position_separates_what_colour_cannot(xp):
    image = np.zeros((12, 60))
    image[:, 20:40] = 1
    assert xp.run(segment.by_clustering, image, k=3).max() == 2
    assert len(set(xp.run(segment.by_clustering, image, k=3, position_weight=1)[5, [5, 30, 55]])) == 3
    halves = xp.run(segment.by_clustering, image, k=2, position_weight=np.inf)
    assert halves[5, 27] == halves[5, 0] != halves[5, 32] == halves[5, 59]


def test_motion_finds_the_mover(xp):
    mover = patchwork()[1] == 2
    flow = np.where(mover[..., None], (3, -1), (0.5, 0)) + np.random.default_rng(0).normal(
        0, 0.2, (48, 70, 2)
    )
    flow[0, 0] = np.nan
    np.testing.assert_array_equal(xp.run(segment.motion, flow, 2), (1 + mover) * ~np.isnan(flow[..., 0]))
