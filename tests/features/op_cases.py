import numpy as np
from scipy import ndimage

from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv.features._extrema import search_differences
from xpcv.features._harris import corner_response
from xpcv.features._hog import TIE, cell_histograms, normalize_blocks
from xpcv.features._match_rotated import correlate_turned
from xpcv.features._match_template import normalized_correlation, standardize
from xpcv.features._peaks import local_maxima
from xpcv.features._scale_space import STEPS, decimate_planes, double_planes, octave_shapes
from xpcv.features._sift_descriptors import (
    DESCRIPTOR_WEIGHTS,
    ORIENTATION_WEIGHTS,
    describe_patches,
    orientation_histograms,
)
from xpcv.filters._taps import gaussian_taps


@case(double_planes)
def doubling(make):
    return make.values(make.shape()), tuple(make.rng.random(7).tolist())


@case(decimate_planes)
def decimation(make):
    return (make.values(make.shape()),)


def same_extrema(got, expected):
    """Rounding may tip one extremum in a hundred."""
    assert_same(got[0], expected[0])
    assert np.all(np.diff(got[1]) > 0)
    common, ours, theirs = np.intersect1d(got[1], expected[1], return_indices=True)
    assert len(common) >= np.floor(0.99 * max(len(got[1]), len(expected[1])))
    assert_same(got[2][ours, :3], expected[2][theirs, :3], tolerance=2e-3, mismatch=0.01)
    assert_same(got[2][ours, 3], expected[2][theirs, 3], tolerance=1e-4)


@case(search_differences, compare=same_extrema, examples=5)
def search(make):
    shape = make.each((1, 64, 71), (2, 33, 48), (1, 15, 1100), (3, 1, 2), (1, 70, 70))
    base = ndimage.gaussian_filter(make.values(shape) - 128, (0, 1, 1))
    if make.example == 4:  # more extrema than the lists first have room for
        y, x = np.mgrid[:70, :70].astype(np.float32)
        base += 200 * np.sin(0.7 * x) * np.sin(0.7 * y)
    return base, octave_shapes(*shape[1:]), STEPS, np.linspace(0.1, 0.5, len(base), dtype=np.float32), 10.0, 2


@case(cell_histograms, tolerance=2e-5)
def histograms(make):
    cell = make.each(8, 4, 5, 1, 2)
    stack = make.values((*make.shape(cell), make.choice(1, 3)), make.each(np.uint8, np.float32), holes=True)
    return stack, cell, make.choice(2, 9, 18), make.choice(False, True), TIE


@case(normalize_blocks, examples=6)
def blocks(make):
    block = make.each(2, 1, 3)
    cells = make.values((2, make.choice(3, 5), make.choice(3, 9), make.choice(4, 9))) ** 3
    cells[0, :3] = 0
    return cells, block, 0.2


@case(corner_response)
def response(make):
    planes = make.values(make.shape(), holes=True)
    gain = np.linspace(0.5, 1, len(planes), dtype=np.float32)
    return planes, gain, gaussian_taps(make.each(1, 0.5, 2)), make.each(0.04, None)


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
def orientations(make):
    return *patches(make), ORIENTATION_WEIGHTS


@case(describe_patches, tolerance=1e-4)
def descriptors(make):
    return *patches(make), DESCRIPTOR_WEIGHTS, 0.2


@case(local_maxima, examples=16)
def maxima(make):
    planes = make.values(make.shape(), holes=True) // make.choice(1, 32)
    return planes, np.arange(len(planes), dtype=np.float32), make.each(1, 2, 5, 40)


@case(normalized_correlation, examples=12)
def correlation(make):
    shape = (1, 70, 300) if make.example == 1 else make.shape(5)
    planes = make.values(shape, holes=make.example == 4).round()
    planes[:, :20, :20] = 255
    planes[:, 3, 3] = make.each(255, 254, 1e9)
    template = make.rng.random(
        (make.rng.integers(2, min(planes.shape[1], 30)), make.choice(2, min(planes.shape[2], 40)))
    )
    return planes, standardize(template), np.tile([-10.0, 300.0, 1e-6], (len(planes), 1))


@case(correlate_turned, examples=4)
def turned(make):
    side, shape = make.each(5, 17), (2, 4, 9)
    bank = make.rng.normal(size=(6, 3, side, side)).astype(np.float32)
    bank[:, 2] = bank[:, 2] > -0.5
    bank[:, :2] *= bank[:, 2:]
    padded = make.values((2, 3 + side, 8 + side), holes=True)
    return padded, make.rng.integers(-1, 6, shape, np.int32), bank
