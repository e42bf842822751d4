import math

import numpy as np

from tests.ops.registry import case
from xpcv.hough import directions, tracing, voting


def random_codes(make, shape):
    codes = make.rng.integers(1, 221, shape, np.uint8)
    return np.where(codes > 180, directions.ANY, codes) * make.mask(shape)


@case(directions.look_up_runs)
def runs(make):
    return make.rng.random(make.shape()) < 0.25, directions._reach_table(), directions._code_table()


@case(voting.cast_votes)
def votes(make):
    codes = random_codes(make, make.shape())
    step = 0.005 if make.example == 3 else make.choice(1.0, 0.5, 3.0)
    half_bins = math.ceil(math.hypot(*codes.shape[1:]) / step)
    return (
        codes,
        voting.polar_ballot((0, 1), half_bins, step, 0.5, make.each(True, False)),
        make.choice(0, 19, 90),
    )


@case(tracing.line_moments, tolerance=0)
def moments(make):
    codes = random_codes(make, make.shape(3))
    shape = (len(codes), 12)
    tracks = tracing.Tracks(
        make.rng.random(shape) < 0.5, make.rng.uniform(-9, 50, shape), make.rng.uniform(-2, 2, shape)
    )
    return (
        codes,
        tracks.fixed_point(),
        round(make.each(0.99, 1.6, 5) * 2**tracing.FRACTION_BITS),
        make.choice(19, 90),
    )
