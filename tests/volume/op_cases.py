import numpy as np

from tests.shared.ops import case
from xpcv.volume._distance import extend_distances
from xpcv.volume._label import label_voxels


@case(extend_distances, examples=5)
def distances(make):
    values = make.values((*make.shape()[:2], make.each(1, 33, 300))) / np.float32(8)
    values[make.mask(values.shape)] = np.inf
    return values, 0.5, make.choice(0.3, 2.0)


@case(label_voxels, examples=6)
def slices(make):
    shape = make.each(4, 1, 7), *make.shape()[1:]
    values = make.mask(shape) * make.each(True, make.rng.integers(1, 3, shape, np.int32))
    return values, make.each(0, 1, 2)
