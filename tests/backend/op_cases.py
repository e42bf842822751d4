import numpy as np

from tests.shared.ops import case
from xpcv.backend import alpha
from xpcv.backend.dtypes import round_into


@case(round_into, examples=4)
def halves_and_overshoots(make):
    values = (3 * make.values(make.shape(), holes=True)).round() / 2 - 50
    return make.each((values, np.dtype("u1")), (301 * values, np.dtype("u2")))


def _with_last_channel(make):
    """Alpha in some images of the batch, and data in the rest."""
    dtype = make.each("u1", "f4", "f8", "u2", "u1")
    stack = make.values((*make.shape(), make.each(4, 4, 2, 4, 4, 4)), dtype, holes=True)
    last = stack[:: make.each(1, 2), ..., -1]
    last[make.rng.random(last.shape) < 0.5] = 65535 if dtype == "u2" else 255
    last[make.rng.random(last.shape) < 0.3] = 0
    return stack


@case(alpha.survey_rows, examples=6, tolerance=0)
def alpha_or_data(make):
    return (_with_last_channel(make),)


@case(alpha.weigh_colors, examples=6)
@case(alpha.weigh_and_survey, examples=6)
def with_or_without_plain_colors(make):
    return _with_last_channel(make), make.example in (2, 5)


@case(alpha.shown_pixels, examples=4)
def surveyed_or_declared(make):
    stack = _with_last_channel(make)
    survey, shape = make.each(None, *[alpha.survey_rows.body(stack)] * 3), stack.shape[:3]
    return stack, survey, 5, make.each(None, None, make.mask(shape)), make.each(make.values(shape), None)


@case(alpha.unweigh_colors, examples=8)
def averages_and_derivatives(make):
    stack, keep = _with_last_channel(make), make.example in (2, 5, 7)
    weighted, survey = alpha.weigh_colors.body(stack, keep), alpha.survey_rows.body(stack)
    gain = 0.0 if make.example == 6 else 2.0
    return weighted, survey, 5 * keep, gain, (7.0, 8.0, 9.0)[: stack.shape[3] - 1], 0.4, stack.dtype
