"""One-dimensional filter weights. They are tuples, so that kernels can cache their device copies."""

import functools
import math
from typing import TypeAlias

from xpcv._typing import Pair
from xpcv.backend.checks import integer, number, pair, within_limit

Taps: TypeAlias = tuple[float, ...]

IDENTITY: Taps = (1.0,)
CENTRAL: Taps = (-0.5, 0.0, 0.5)
SECOND: Taps = (1.0, -2.0, 1.0)
BINOMIAL: Taps = (0.25, 0.5, 0.25)


def checked_sigma(sigma: float, name: str = "sigma") -> float:
    value = number(sigma, name, least=0)
    within_limit("XPCV_MAX_WINDOW", 8 * value, f"the window of {name}={value:g}")
    return value


def checked_window(size: Pair[int], name: str = "size") -> tuple[int, int]:
    height, width = (integer(side, name, least=1) for side in pair(size, name))
    within_limit("XPCV_MAX_WINDOW", max(height, width), name)
    return height, width


def gaussian_radius(sigma: float) -> int:
    return int(4 * sigma + 0.5)


@functools.lru_cache(maxsize=256)
def gaussian_taps(sigma: float, order: int = 0) -> Taps:
    """A Gaussian of radius int(4σ + 0.5), or its first or second derivative, for correlation.

    The derivatives are corrected for sampling and truncation: both are blind to a constant, and the first
    is exact on a ramp. Below σ = 1, where sampling distorts it, the second is made exact on a parabola.
    """
    radius = gaussian_radius(sigma)
    if radius == 0 or (order and radius == 1):
        return (IDENTITY, CENTRAL, SECOND)[order]
    offsets = range(-radius, radius + 1)
    weights = [math.exp(-0.5 * (x / sigma) ** 2) for x in offsets]
    if order == 2:
        variance = math.fsum(w * x * x for w, x in zip(weights, offsets, strict=True)) / math.fsum(weights)
        scale = math.fsum(weights) * sigma**4
        weights = [w * (x * x - variance) / scale for w, x in zip(weights, offsets, strict=True)]
        if sigma >= 1:
            return tuple(weights)
    elif order == 1:
        weights = [w * x for w, x in zip(weights, offsets, strict=True)]
    response = math.fsum(w * x**order for w, x in zip(weights, offsets, strict=True)) / math.factorial(order)
    return tuple(w / response for w in weights)


@functools.lru_cache(maxsize=256)
def scaled(taps: Taps, factor: float) -> Taps:
    return tuple(factor * tap for tap in taps)


@functools.lru_cache(maxsize=256)
def chain(first: Taps, second: Taps) -> Taps:
    """The taps that do one filter and then the other. Symmetry survives exactly."""
    return tuple(
        math.fsum(first[i - j] * weight for j, weight in enumerate(second) if 0 <= i - j < len(first))
        for i in range(len(first) + len(second) - 1)
    )
