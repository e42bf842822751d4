import math

import numpy as np
from scipy import ndimage

from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv.edges import canny
from xpcv.hough import _accumulate, _circles, _directions, _generalized, _line_fitting, _lines, _segments
from xpcv.hough._line_fitting import SAMPLES, Candidates, Traces, to_fixed_point
from xpcv.hough._offset_voting import edge_pixels, edge_points, find_centers, refine_edges, vote_by_offsets


def random_codes(make, shape):
    codes = make.rng.integers(1, 221, shape, np.uint8)
    return np.where(codes > 180, _directions.ANY, codes) * make.mask(shape)


@case(_directions.look_up_runs)
def runs(make):
    return make.rng.random(make.shape()) < 0.25, _directions._touch_table(), _directions._code_table()


@case(_accumulate.cast_votes)
def votes(make):
    codes = random_codes(make, (2, 40, 140) if make.example == 0 else make.shape())
    step = {3: 0.005, 4: 1e4}.get(make.example, make.choice(1.0, 0.5, 3.0))
    half_bins = math.ceil(math.hypot(*codes.shape[1:]) / step)
    return (
        codes,
        _accumulate.polar_binning((0, 1), half_bins, step, make.each(0.1, 0.5, 0.5), make.each(True, False)),
        make.choice(0, 19, 90),
    )


@case(_lines.excess_votes, tolerance=0)
def excess(make):
    return make.rng.integers(0, 5000, make.shape(), np.int32), make.each(32, 2)


@case(_lines.rank_bins, tolerance=0)
def ranking(make):
    votes = make.rng.integers(0, make.each(5000, 3, 1), make.shape(), np.int32)
    return votes, make.each(32, 2), 2, make.choice(5, 300)


def random_tracks(make, shape):
    return Traces(
        make.rng.random(shape) < 0.5, make.rng.uniform(-9, 50, shape), make.rng.uniform(-2, 2, shape)
    )


def tolerances(make):
    return tuple(map(to_fixed_point, make.each((1.6, 0.99), (0.99,), (5, 1.6, 0.99))))


@case(_line_fitting.fit_peaks, tolerance=1e-7)
def fitting(make):
    codes = random_codes(make, (1, 40, 300) if make.example == 0 else make.shape())
    votes = make.rng.integers(0, 99, (len(codes), 4, 30), np.int32)
    peaks = make.rng.integers(0, 120, (len(codes), 6), np.int32)
    peaks[:, 5:] = -(make.example % 2)
    steep, first, slope = random_tracks(make, 4)
    starts = np.stack([steep, first - 20, 1 + 0 * first, slope, 0.1 + 0 * first], axis=1)
    return codes, votes, peaks, starts, (3, 11), tolerances(make), make.choice(19, 90)


def random_lines(make):
    shape = (make.choice(1, 3), make.each(1, 40, 600, 90))
    return (
        make.rng.uniform(0, 30, shape),
        make.rng.uniform(0, np.pi, shape),
        make.rng.uniform(0, 20, (*shape, SAMPLES, 2)),
    )


@case(_lines.suppress_duplicates, examples=4)
def duplicates(make):
    rho, theta, samples = random_lines(make)
    return (
        make.rng.random(rho.shape) < 0.9,
        np.stack([np.cos(theta), np.sin(theta), rho], 2),
        samples,
        2.0,
        0.95,
    )


@case(_lines.select_lines, examples=4, tolerance=0)
def selection(make):
    rho, theta, samples = random_lines(make)
    votes, background, solid = (make.rng.integers(0, top, rho.shape).astype(float) for top in (90, 20, 60))
    found = Candidates(*random_tracks(make, rho.shape), rho, theta, votes, background, solid, samples)
    return votes, found, 2.0, 0.95, _lines.Selection(min_fraction=0.4)


@case(_segments.trace_runs, tolerance=0)
def tracing(make):
    codes, limits = random_codes(make, (2, *make.shape(8)[1:])), (to_fixed_point(1.25), to_fixed_point(6))
    return (
        codes,
        random_tracks(make, (2, 5)),
        limits,
        make.choice(19, 90),
        make.each(2, 7),
        make.choice(0.1, 3.1),
    )


@case(_segments.erase_runs, examples=4)
def erasing(make):
    codes = random_codes(make, (2, *make.shape(15)[1:]))
    limits = np.sort(make.rng.integers(0, 15, (20, 2)))
    return (
        codes,
        np.c_[random_tracks(make, 20).fixed_point(), limits, np.arange(20) % 2],
        to_fixed_point(1.25),
        40,
    )


@case(_segments.select_runs, examples=6, tolerance=1e-9)
def judging(make):
    codes = random_codes(make, (1, 40, 70)) * (make.example > 0)
    codes[0, 20, 5:60] = codes[0, 3:33, 30] = _directions.ANY * (make.example > 0)
    tracks = random_tracks(make, (1, 200))
    tracks.intercept[0, :40], tracks.slope[0, :40] = np.where(tracks.steep[0, :40], 30, 20), 0.02
    limits = to_fixed_point(1.25), to_fixed_point(8.25)
    runs, lines = _segments.trace_runs.body(codes, tracks, limits, 19, 4, 1.1)
    return runs, lines, _segments.Judging(make.choice(4.5, 9.5), make.choice(0.1, 2.0))


@case(vote_by_offsets, examples=4)
def offset_votes(make):
    count, offsets = make.choice(1, 300), make.rng.normal(0, 9, (5, 7, 2))
    offsets[2, 4:] = np.nan
    xy, turns = make.rng.uniform(-5, 40, (count, 2)), make.rng.normal(size=(count, 2))
    return (
        xy,
        np.sort(make.rng.integers(images := make.each(1, 3), size=count, dtype=np.int32)),
        turns,
        make.rng.integers(5, size=count, dtype=np.int32),
        offsets,
        (images, *make.shape(8)[1:]),
        make.each(1.0, 1.7),
    )


@case(find_centers, examples=6, tolerance=1e-9)
def center_votes(make):
    return *offset_votes(make), 0.75, make.each(0.5, 7.0, 12.0), make.choice(3, 500)


@case(edge_pixels)
def listing(make):
    return (make.mask(make.shape()),)


@case(refine_edges, examples=4, tolerance=1e-4)
def ridges(make):
    plane = ndimage.gaussian_filter(make.values((2, *make.shape(8)[1:])), (0, 2, 2))
    plane[0, 4, 5] = make.each(plane[0, 4, 5], np.nan)
    return plane, np.flatnonzero(canny(plane, sigma=0, mask=np.isfinite(plane), channel_axis=None))


def ring_among_texture(make):
    """Edge points; centres near the ring's, far from it and missing; and spokes."""
    y, x = np.indices((50, 60))
    image = np.float32(np.abs(np.hypot(x - 28.3, y - 24.1) - make.each(0, 15)) < make.each(15, 1))
    image += ndimage.gaussian_filter(make.values(x.shape), 1.5) / 100
    centers = np.r_[
        make.rng.normal((28, 24), 1, (4, 2)), make.rng.uniform(-9, 70, (4, 2)), [(np.nan, np.nan)]
    ]
    angles = np.linspace(0, 2 * np.pi, make.each(16, 94, 128), endpoint=False)
    edges = edge_points(np.stack([image, image[::-1]]), 1.5)
    return edges, np.stack([centers, centers + 0.5]), np.c_[np.cos(angles), np.sin(angles)]


def same_fits(got, expected):
    """An empty slot only has to have no coverage."""
    assert_same(got[:, :-1], expected[:, :-1], tolerance=1e-6)
    assert not got[:, -1, 3].any() and not expected[:, -1, 3].any()


@case(_circles.fit_circles, compare=same_fits, examples=6)
def circle_fits(make):
    edges, centers, outward = ring_among_texture(make)
    return (
        centers,
        make.each(15.2, 16.5),
        edges,
        outward,
        (3.0, 2.0, 1.5, 1.3),
        _circles.Fitting(1.0, 3.5, min_coverage=make.choice(0.0, 0.3)),
    )


def same_circles(got, expected):
    """How many slots are left over at each step is free."""

    def circles(fits, widths):
        parts = np.split(fits, np.cumsum(widths)[:-1], axis=1)
        return [rows[rows[:, 3] > 0] for part in parts for rows in part]

    assert sum(map(len, circles(*expected))) > 0
    assert_same(circles(*got), circles(*expected), tolerance=1e-6)


@case(_circles.search_radii, compare=same_circles, examples=4)
def radius_search(make):
    edges = ring_among_texture(make)[0]
    steps = _circles._radius_steps(
        make.each(2.0, 13.0), make.each(17.0, 30.0), make.each(0.1, 0.2, None), 1.5
    )
    return edges.xy, edges, steps, 0.75, [make.choice(2, 40) for _ in steps]


@case(_generalized.fit_outlines, compare=same_fits, examples=4)
def outline_fits(make):
    edges, centers, outward = ring_among_texture(make)
    return centers, edges, np.c_[15.5 * outward, outward], (3.0, 2.0, 2.0), 0.966, 1.0
