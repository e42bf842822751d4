"""Robust losses, as functions of the squared residual over the squared scale."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from xpcv._typing import Array
from xpcv.backend.arrays import namespace

LossName: TypeAlias = Literal["geman_mcclure", "huber", "tukey", "cauchy"]


class Loss(NamedTuple):
    """`weight` is the slope of `value`. `tuning` deviations make the scale that is 95% efficient."""

    value: Callable[[Array], Array]
    weight: Callable[[Array], Array]
    tuning: float


def _capped(u: Array) -> Array:
    return namespace(u).minimum(u, 1.0)


LOSSES = {
    "geman_mcclure": Loss(lambda u: u / (1 + u), lambda u: 1 / (1 + u) ** 2, 3.787),
    "huber": Loss(lambda u: 2 * (u * _capped(u)) ** 0.5 - _capped(u), lambda u: _capped(1 / u) ** 0.5, 1.345),
    "tukey": Loss(lambda u: (1 - (1 - _capped(u)) ** 3) / 3, lambda u: (1 - _capped(u)) ** 2, 4.685),
    "cauchy": Loss(lambda u: namespace(u).log1p(u), lambda u: 1 / (1 + u), 2.385),
}

# The median length of a standard normal vector of 1, 2 and 3 dimensions.
MEDIAN_LENGTH = {1: 0.6745, 2: 1.1774, 3: 1.5382}
