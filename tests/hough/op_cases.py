import math

import numpy as np

from tests.shared.ops import case
from xpcv.hough import _accumulate as voting
from xpcv.hough import _directions as directions
from xpcv.hough import _line_support as tracing
from xpcv.hough import _lines as straight
from xpcv.hough._offset_voting import vote_by_offsets


def random_codes(make, shape):
    codes = make.rng.integers(1, 221, shape, np.uint8)
    return np.where(codes > 180, directions.ANY, codes) * make.mask(shape)


@case(directions.look_up_runs)
def runs(make):
    return make.rng.random(make.shape()) < 0.25, directions._reach_table(), directions._code_table()


@case(voting.cast_votes)
def votes(make):
    codes = random_codes(make, (2, 40, 140) if make.example == 0 else make.shape())
    step = 0.005 if make.example == 3 else make.choice(1.0, 0.5, 3.0)
    half_bins = math.ceil(math.hypot(*codes.shape[1:]) / step)
    return (
        codes,
        voting.polar_ballot((0, 1), half_bins, step, 0.5, make.each(True, False)),
        make.choice(0, 19, 90),
    )


@case(straight.excess_votes, tolerance=0)
def excess(make):
    return make.rng.integers(0, 5000, make.shape(), np.int32), make.each(32, 2)


@case(tracing.follow_lines, tolerance=1e-7)
def following(make):
    codes = random_codes(make, make.shape(3))
    shape = (len(codes), 6)
    tracks = make.rng.random(shape) < 0.5, make.rng.uniform(-9, 50, shape), make.rng.uniform(-2, 2, shape)
    reaches = make.each((1.6, 0.99), (0.99,), (5, 1.6, 0.99))
    return (
        codes,
        *tracks,
        tuple(round(each * 2**tracing.FRACTION_BITS) for each in reaches),
        make.choice(19, 90),
    )


@case(tracing.drop_borrowers, examples=4)
def borrowing(make):
    shape = (make.choice(1, 3), make.each(1, 40, 300, 90))
    theta, rho = make.rng.uniform(0, np.pi, shape), make.rng.uniform(0, 30, shape)
    equations = np.stack([np.cos(theta), np.sin(theta), rho], axis=2)
    return (
        make.rng.random(shape) < 0.9,
        equations,
        make.rng.uniform(0, 20, (*shape, tracing.SAMPLES, 2)),
        2.0,
        0.95,
    )


@case(vote_by_offsets, examples=4)
def offset_votes(make):
    count, offsets = make.choice(1, 300), make.rng.normal(0, 9, (5, 7, 2))
    offsets[2, 4:] = np.nan
    xy, turns = make.rng.uniform(-5, 40, (count, 2)), make.rng.normal(size=(count, 2))
    return xy, turns, make.rng.integers(5, size=count, dtype=np.int32), offsets, make.shape(8)[1:]
