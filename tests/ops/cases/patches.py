import numpy as np

from tests.ops.registry import case
from xpcv.features.patches import (
    DESCRIPTOR_WEIGHTS,
    ORIENTATION_WEIGHTS,
    describe_patches,
    orientation_histograms,
)


def patches(make):
    """Patches of any size and angle in three planes, some of them partly or wholly outside."""
    _, height, width = make.shape()
    count = make.each(9, 20, 0, 5)
    planes = np.array([(height * width * (i % 3), height, width) for i in range(count)], np.int64).reshape(
        -1, 3
    )
    frames = make.rng.uniform([-3, -3, -2, -2], [width + 3, height + 3, 2, 2], (count, 4)).astype(np.float32)
    frames[:1, 0] = 1e20
    return make.values((3 * height * width,), holes=True), planes, frames


@case(orientation_histograms, tolerance=1e-4)
def histograms(make):
    return *patches(make), ORIENTATION_WEIGHTS


@case(describe_patches, tolerance=1e-4)
def descriptors(make):
    return *patches(make), DESCRIPTOR_WEIGHTS, 0.2
