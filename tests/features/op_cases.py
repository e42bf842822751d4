import numpy as np
from scipy import ndimage

from tests.ops.registry import case
from tests.support import assert_same
from xpcv.features.extrema import search_differences
from xpcv.features.octaves import STEPS, decimate_planes, double_planes, octave_shapes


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
