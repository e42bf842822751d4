"""Batches whose images hold very different numbers of edges give what a loop gives."""

import numpy as np
import pytest

import xpcv
from tests.hough.contract import TEMPLATE, disc
from tests.shared.support import assert_same

CALLS = {
    "circles": lambda images: xpcv.hough.circles(images, (11, 13), channel_axis=None),
    "generalized": lambda images: xpcv.hough.generalized(images, TEMPLATE, channel_axis=None),
    "segments": lambda images: xpcv.hough.segments(xpcv.edges.canny(images, channel_axis=None)),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_ragged_batch_equals_a_loop(xp, name):
    two = np.maximum(disc(center=(16, 20))[0], disc(center=(52, 18))[0])
    two[38:44, 5:66] = 200
    images = np.stack([disc()[0], np.zeros_like(two), two])
    found = xp.run(CALLS[name], images)
    assert len(found[1]) == 0 and len(found[2]) >= 2
    for image, own in zip(images, found, strict=True):
        assert_same(own, xp.run(CALLS[name], image), tolerance=1e-6)
