import numpy as np

from tests.shared.ops import case
from xpcv.backend.host.edges.forest_files import link_trees
from xpcv.edges._canny import candidate_edges
from xpcv.edges._forest_channels import DEPTH, channels_of_luv, feature_table, mix_luv, strongest_gradient
from xpcv.edges._forest_trees import descend, paint_masks
from xpcv.edges._hysteresis import link_edges
from xpcv.edges._learned import keep_crests, scale_colors
from xpcv.edges._patch_classifier import maps_at_scale, score_patches
from xpcv.edges._sobel import steep_pixels
from xpcv.edges._thin import MIN_TILT, TIE
from xpcv.filters._taps import gaussian_taps


@case(candidate_edges, mismatch=0.001)
def candidates(make):
    planes = make.values((2, 50, 300) if make.example > 7 else make.shape(), holes=True)
    low = np.linspace(1, 5, len(planes), dtype=np.float32)
    return (
        planes,
        gaussian_taps(make.each(1.0, 0.0, 2.2, 1.0, 7.0)),
        make.choice((0.5, low), (0.5, None)),
        (3.0, low),
        TIE,
        MIN_TILT,
    )


@case(keep_crests, mismatch=0.001, examples=6)
def crests(make):
    shape = make.shape()
    return make.values(shape) / 200 - 0.1, make.values(shape), TIE, MIN_TILT


@case(link_edges)
def linking(make):
    shape = make.each(make.shape(), (2, 9, 200), (1, 70, 128))
    return (make.mask(shape) * (1 + (make.rng.random(shape) < 0.02)).astype(np.uint8),)


@case(strongest_gradient, examples=6)
def gradient(make):
    count, height, width = make.shape()
    return (make.values((count, 3, height, width)) / 255,)


@case(descend, examples=6)
def descent(make):
    trees, shape = make.each(1, 3, 8), np.array([1, 1, 1, 0, 1, 1, 0, 1, 0, 0, 0, 0, 0], bool)
    stored = {
        "sizes": np.full(trees, len(shape)),
        "splits": np.tile(shape, trees),
        "features": make.rng.integers(len(feature_table()) // 6, size=6 * trees, dtype=np.uint16),
        "thresholds": make.rng.integers(-99, 99, 6 * trees, np.int16),
        "drawn": np.ones(7 * trees, bool),
        "masks": np.zeros((7 * trees, 2, 16), np.uint16),
    }
    channels = make.values(
        (make.choice(1, 2), make.choice(16, 21, 50), make.each(17, 150), DEPTH), "u1"
    ).astype(np.uint16)
    return channels, feature_table(), *link_trees(stored, 2**15)[:2], (trees + 1) // 2


@case(paint_masks, examples=6)
def painting(make):
    count, rows, columns = make.choice(1, 2), make.choice(1, 4, 7), make.choice(2, 5)
    y, x = np.mgrid[-8:8, -8:8]
    slopes = make.rng.normal(size=(9, 2, 3, 1, 1))
    masks = (slopes[:, :, 0] * x + slopes[:, :, 1] * y > 6 * slopes[:, :, 2]) @ 2 ** np.arange(16)
    masks[::2, 1] = 0  # two segments
    colors = make.values((count, 3, 2 * rows + 14, 2 * columns + 14), "u1") // make.each(1, 128)
    return (
        make.rng.integers(9, size=(count, rows, columns, 3), dtype=np.int32),
        masks.astype(np.uint16),
        colors,
        make.each(2, 0, 1),
    )


@case(scale_colors, examples=6)
def scaled(make):
    stack = make.values((*make.shape(), make.each(1, 3, 4)), make.each("u1", "f4"), holes=True)
    return stack, *make.values((2, len(stack))), 0.5, 1.25


def color_planes(make, planes, step=1):
    count, height, width = make.shape()
    return make.values((count, planes, step * height, step * width)) / 255


@case(mix_luv, examples=4)
def luv(make):
    return color_planes(make, 3) ** 4, ((0.4, 0.35, 0.2), (0.2, 0.7, 0.1), (0.02, 0.1, 0.9))


def within_a_level(got, expected):
    assert got.dtype == expected.dtype and np.abs(got.astype(int) - expected).max() <= 1


@case(channels_of_luv, compare=within_a_level, examples=4)
def channels(make):
    scales = tuple((gaussian_taps(sigma), gaussian_taps(sigma, 1)) for sigma in (0.7, 1.0))
    blurs = tuple((taps, tuple(999 * tap for tap in taps)) for taps in ((1.0,), gaussian_taps(1.0)))
    return color_planes(make, 3, 2), (gaussian_taps(1.0), 0.3, 0.02), scales, (3.0, 7.0, 5.0), 4, blurs


@case(maps_at_scale, examples=4)
def maps(make):
    planes = color_planes(make, 11) - 0.5
    return planes[:, :4], planes[:, 4:8], planes[:, 8:]


@case(score_patches, examples=4)
def scores(make):
    return color_planes(make, 5), make.values((5, 3)), ((0, 0), (-6, 2), (1, -3))


@case(steep_pixels, examples=6, mismatch=0.001)
def steep(make):
    planes = make.values(make.shape(), make.each("u1", "f4"), holes=True)
    return planes, make.choice((40.1, None), (0.2, make.values(len(planes))))
