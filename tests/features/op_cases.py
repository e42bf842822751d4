import numpy as np
from scipy import ndimage, spatial

from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv.features._corners import locate_junctions
from xpcv.features._detections import Extrema
from xpcv.features._extrema import Criteria, Octaves, search_differences, search_octaves
from xpcv.features._harris import corner_response
from xpcv.features._hog import TIE, cell_histograms, normalize_blocks
from xpcv.features._match import match_descriptors
from xpcv.features._match_rotated import correlate_rotated
from xpcv.features._match_template import normalized_correlation, standardize
from xpcv.features._orb import compare_patches, level_corners
from xpcv.features._peaks import list_peaks, local_maxima, rank_peaks, refine_peaks
from xpcv.features._scale_space import (
    STEPS,
    VARIANCES,
    Grid,
    decimate_planes,
    double_planes,
    octave_shapes,
    octave_table,
    scaled_laplacians,
)
from xpcv.features._sift import (
    DESCRIPTOR_WEIGHTS,
    ORIENTATION_WEIGHTS,
    describe_patches,
    leading_directions,
    orientation_histograms,
    patch_frames,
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


@case(search_differences, compare=same_extrema, examples=8)
def search(make):
    shape = make.each((1, 64, 71), (2, 33, 48), (1, 15, 1100), (3, 1, 2), (1, 70, 70))
    base = ndimage.gaussian_filter(make.values(shape) - 128, (0, 1, 1))
    if make.example == 4:  # more extrema than the lists first have room for
        y, x = np.mgrid[:70, :70].astype(np.float32)
        base += 200 * np.sin(0.7 * x) * np.sin(0.7 * y)
    return (
        base,
        octave_shapes(*shape[1:]),
        STEPS[:-1] if make.example > 4 else STEPS,
        VARIANCES if make.example > 4 else None,
        np.linspace(0.1, 0.5, len(base), dtype=np.float32),
        Criteria(10.0, 2),
    )


def same_detections(got, expected):
    """Rounding may tip one extremum in a hundred, or swap two of like strength."""
    assert_same(got[0], expected[0])
    for image, (count, wanted) in enumerate(zip(got[2], expected[2], strict=True)):
        ours, theirs = (np.column_stack(fields[1:])[fields[0] == image] for fields in (got[1], expected[1]))
        assert len(ours) == count and abs(count - wanted) <= 0.01 * wanted
        assert np.all(np.diff(np.abs(ours[:, 3])) <= 0)
        if wanted:
            assert (spatial.KDTree(ours).query(theirs)[0] < 0.02).mean() >= 0.99
    assert np.all(np.diff(got[1][0]) >= 0)


@case(search_octaves, compare=same_detections, examples=7)
def octave_search(make):
    base, *_, floor, criteria = search(make)
    if make.example > 4:  # too large for one block
        base, floor = ndimage.gaussian_filter(make.values((2, 45, 901)) - 128, (0, 1, 1)), np.float32([1, 2])
    grid, laplacian = Grid.over(base, False), make.example in (1, 6)
    octaves = Octaves(
        grid, octave_table(base, grid), STEPS[: 5 - laplacian], VARIANCES if laplacian else None, 1.6
    )
    return base, octaves, floor, 0.8, criteria, 9 if make.example < 2 else None


@case(scaled_laplacians, examples=4)
def laplacians(make):
    first, *others = make.values((5, *make.shape()))
    return first, others, VARIANCES


def detections(make):
    count = make.each(9, 700, 0, 1)
    scale = np.float32(2 ** make.rng.uniform(-1, 6, count))
    return Extrema(
        np.sort(make.rng.choice([0, 2, 3], count)),
        make.values((count, 2), float),
        scale,
        make.values(count) - 128,
    )


@case(patch_frames, examples=4)
def framing(make):
    (image, xy, scale, value), grid = (
        detections(make),
        Grid.over(np.empty((4, 70, 91)), make.choice(True, False)),
    )
    return xy, image, scale, make.each(None, value / 40), octave_table(xy, grid), 4, 1.6, 0.75


@case(leading_directions, examples=4)
def directions(make):
    found = detections(make)
    return make.values((len(found.xy), 36)) // 4, found, 5, (6.0, 4.0, 1.0), 0.8


@case(locate_junctions, examples=4, tolerance=1e-4, mismatch=0.02)  # a few patches fix no point
def junctions(make):
    shape = make.shape(8)
    planes = ndimage.gaussian_filter(np.float32(make.mask(shape)), (0, 0.7, 0.7))
    pixels = make.rng.integers(-1, planes[0].size, (len(planes), 30), np.int32)
    unit = np.full(len(planes), 0.01, np.float32)
    return planes, unit, make.values(shape, holes=True), pixels, 2.0, make.each(5, 2), (0.8, 3.0)


@case(match_descriptors, examples=6)
def matching(make):
    a, b = (
        make.values((count, make.each(6, 37))) // 32 for count in make.each((600, 150), (5, 1), (130, 300))
    )
    a[3, 2] = np.nan if make.example == 5 else 0
    return a, b, make.each(0.9, 1.0, 0.95), make.example != 2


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
    unit = make.choice(None, np.arange(len(planes), dtype=np.float32))
    return planes, unit, gaussian_taps(make.each(1, 0.5, 2, 3, 4)), make.each(0.04, None)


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


def same_lists(got, expected):
    assert_same(got[1], expected[1])
    for ours, theirs, count in zip(got[0], expected[0], got[1], strict=True):
        assert sorted(ours[:count]) == theirs[:count].tolist()


@case(list_peaks, compare=same_lists)
def listing(make):
    planes, floor, radius = maxima(make)
    return planes, floor, radius, make.choice(0, 2), make.choice(None, make.mask(planes.shape))


@case(rank_peaks, tolerance=0)
def ranking(make):
    """Many ties, of both signs, and lists that are longer and shorter than what is asked for."""
    planes = make.values((3, 30, 40)) // make.each(1, 64, 1e-3) - 2
    pixels = np.stack([make.rng.permutation(1200)[:900] for _ in planes]).astype(np.int32)
    return planes, pixels, np.array([900, 0, 70], np.int32), make.each(1, 70, 300, 0, 2000)


@case(refine_peaks, tolerance=1e-9)
def refinement(make):
    planes = make.values(make.shape(), make.each(np.float32, np.float64), holes=True)
    return planes, make.rng.integers(-1, planes[0].size, (len(planes), make.choice(0, 40, 40)), np.int32)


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


@case(correlate_rotated, examples=4)
def rotated(make):
    side, shape = make.each(5, 17), (2, 4, 9)
    bank = make.rng.normal(size=(6, 3, side, side)).astype(np.float32)
    bank[:, 2] = bank[:, 2] > -0.5
    bank[:, :2] *= bank[:, 2:]
    padded = make.values((2, 3 + side, 8 + side), holes=True)
    return padded, make.rng.integers(-1, 6, shape, np.int32), bank


@case(compare_patches, examples=2)
def compared(make):
    level = make.values((1, 40, 70))
    level[0, 15:25, 55] = np.nan
    ends = np.float32(make.rng.uniform(-10, 10, (2, 64)))
    return level, np.int32([18 * 70 + 18, 21 * 70 + 30, 21 * 70 + 51]), 15, ends


@case(level_corners, examples=4, tolerance=1e-4)
def orb_corners(make):
    level = make.values((1, make.choice(36, 50), make.each(35, 50, 67, 290)), holes=True)
    return (
        level,
        np.float32([9]),
        (0.0625, 0.25, 0.375, 0.25, 0.0625),
        0.04,
        make.choice(5, 17),
        make.each(3, 500, 0, 20),
    )
