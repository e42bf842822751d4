import numpy as np
from scipy import ndimage

from tests.shared.ops import case
from xpcv.flow._coarse_to_fine import normalize_pair
from xpcv.flow._constancy import Constancy, data_terms, pull_back, with_margin
from xpcv.flow._lucas_kanade import refine_by_windows, step_windows
from xpcv.flow._track import refine_tracks
from xpcv.flow._variational import edge_stiffness, refine_by_relaxing, relax_flow


def random_flow(make, shape):
    return make.rng.normal(0, make.choice(0.3, 9), (shape[0], 2, *shape[1:])).astype(np.float32)


def random_terms(make, shape):
    x, y, t = make.rng.normal(size=(3, 2, *shape)).astype(np.float32)
    return np.stack([x * x, x * y, y * y, x * t, y * t], axis=2).sum(axis=0)


@case(pull_back)
def pulled(make):
    shape = make.shape(5)
    return with_margin(make.values(shape, holes=True)), random_flow(make, shape)


@case(data_terms)
def terms(make):
    shape = make.shape(8)
    first, warped = (make.values(shape, holes=True) / 255 for _ in range(2))
    constancy = make.each(Constancy(), Constancy(0.5, 2.0, 0.3, 0.1), Constancy(1.0, 0.0, 0.3, 0.1))
    return first, warped, constancy, make.choice(None, random_flow(make, shape))


def level(make):
    """Smooth frames, and flow of their size or smaller."""
    count, height, width = shape = make.shape(8)
    first = ndimage.gaussian_filter(make.values(shape), (0, 1, 1)) / 64
    second = np.roll(first, 1, axis=2)
    second[:, 5, 6] = np.nan
    given = make.choice(shape, (count, (height + 1) // 2, (width + 1) // 2))
    return first, second, make.rng.normal(0, 0.5, (count, 2, *given[1:])).astype(np.float32)


@case(refine_by_windows, tolerance=1e-4)
def windows(make):
    taps = make.each((0.25, 0.5, 0.25), (1 / 15,) * 15, (1 / 17,) * 17, (1 / 21,) * 21)
    return *level(make), Constancy(1.0, 1.0, 0.3, 0.1), taps, 0.3, make.choice(1, 2)


@case(refine_by_relaxing, tolerance=1e-4, examples=6)
def relaxing(make):
    first, second, flow = level(make)
    constancy = make.each(Constancy(), Constancy(0.5, 2.0, 0.3, 0.1))
    return first, second, flow, first + 1, constancy, (0.1, 5, 1.7), make.choice(1, 2)


@case(edge_stiffness, examples=6)
def stiffness(make):
    return make.values(make.shape(), holes=True) / 99, 2.0, 0.1


@case(normalize_pair, examples=4)
def normalized(make):
    first, second = make.values((2, *make.shape()), holes=True)
    low, *spans = make.values((3, len(first))) // make.each(1, 300)
    return first, second, low, tuple(spans), make.each(1.3, 200.0)


@case(step_windows, tolerance=1e-4)
def stepped(make):
    shape, taps = make.shape(8), make.each((0.25, 0.5, 0.25), (1 / 15,) * 15, (1 / 41,) * 41)
    first, second = (make.values(shape, holes=True) / 255 for _ in range(2))
    return first, with_margin(second), random_flow(make, shape), Constancy(1.0, 1.0, 0.3, 0.1), taps, 0.3


@case(relax_flow)
def relaxed(make):
    shape = make.shape(2)
    stiffness = 1 + make.values(shape) / 100
    return (
        random_terms(make, shape),
        random_flow(make, shape),
        stiffness,
        make.each(0.0, 0.1),
        make.each(1, 4, 6),
        1.7,
    )


@case(refine_tracks, tolerance=1e-4, mismatch=0.03)
def tracks(make):
    (count, height, width), size = make.shape(15), 25
    first = ndimage.gaussian_filter(make.values((count, height, width)), (0, 2, 2))
    second = 0.8 * np.roll(first, 1, axis=2) + 3
    first[:, 5, 5] = second[:, -6, -9] = np.nan
    points = make.rng.uniform(-1, (width, height), (size, 2)).astype(np.float32)
    floors = make.rng.choice(np.float32([0.1, 0.1, 1.5]), size)
    return (
        first,
        second,
        make.rng.integers(count, size=size),
        points,
        points + 0.4,
        floors,
        make.each(3, 10, 7),
        4,
        0.01,
        0.6,
        make.each(0.25, 0.25, 0.9),
    )
