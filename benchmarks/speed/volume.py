"""Volumes of 256³ voxels."""

import functools

import numpy as np
import skimage.measure
import skimage.segmentation
from scipy import ndimage

from benchmarks.registry import Benchmark, benchmark
from xpcv import volume


@functools.cache
def cells():
    """Smooth float32 noise, and the mask of its brightest fifth."""
    rng = np.random.default_rng(0)
    v = volume.gaussian(rng.standard_normal((256, 256, 256), np.float32), 4)
    return v / v.std() + rng.standard_normal(v.shape, np.float32) / 20, v > 0.84 * v.std()


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def row(name, target, v, ours, peer, theirs, agree=close):
    """`v()` makes the input."""

    @benchmark(name, target=target)
    def prepare():
        given = v()
        return Benchmark((given,), ours, {peer: lambda: theirs(given)}, agree)


def labelling(mask):
    import cc3d

    return cc3d.connected_components(mask)


def distances(mask):
    import edt

    import xpcv

    return edt.edt(mask, (2, 1, 1), parallel=xpcv.backend.get_threads())


def flooding(watershed):
    return lambda v: watershed(-v, volume.label(v > 2), mask=v > 0.84)


def volumes_agree(ours, theirs):
    close(ours["volume"], theirs["area"])


def mostly_equal(ours, theirs):
    assert (ours == theirs).mean() > 0.999


BALL = np.linalg.norm(np.indices((7, 7, 7)) - 3, axis=0) <= 3
row(
    "Gaussian, σ 2, 256³",
    3,
    lambda: cells()[0],
    lambda v: volume.gaussian(v, 2),
    "SciPy",
    lambda v: ndimage.gaussian_filter(v, 2, mode="mirror"),
)
row(
    "Median, 3×3×3, 64 × 256²",
    3,
    lambda: cells()[0][:64],
    lambda v: volume.median(v, 3),
    "SciPy",
    lambda v: ndimage.median_filter(v, 3, mode="mirror"),
)
row(
    "Dilating a mask, radius 3, 64 × 256²",
    3,
    lambda: cells()[1][:64],
    lambda v: volume.dilate(v, 3),
    "SciPy",
    lambda v: ndimage.binary_dilation(v, BALL),
)
row("Labelling, 256³", 1, lambda: cells()[1], volume.label, "cc3d", labelling)
row(
    "Distance, 256³", 1, lambda: cells()[1], lambda v: volume.distance(v, spacing=(2, 1, 1)), "edt", distances
)
row(
    "Watershed, 64 × 256²",
    3,
    lambda: cells()[0][:64],
    flooding(volume.watershed),
    "scikit-image",
    flooding(skimage.segmentation.watershed),
    mostly_equal,
)
row(
    "Measuring, 256³",
    3,
    lambda: volume.label(cells()[1]),
    volume.measure,
    "scikit-image",
    lambda labels: skimage.measure.regionprops_table(labels, properties=("area", "centroid", "bbox")),
    volumes_agree,
)
