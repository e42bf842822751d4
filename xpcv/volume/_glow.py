"""Smooth stray light in a volume: a polynomial that is fitted to all but what stands out above it."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace, like, namespace, to_numpy

_MIN_SIDE = 48  # in a smaller volume, a glow is no wider than an object
_CELLS = 24  # along each side, at most
# The total degrees that are tried. One for so many voxels of a side is too stiff to follow a nucleus.
_DEGREES, _MAX_DEGREE, _VOXELS_PER_DEGREE = (0, 2, 4, 6, 8, 11, 14, 18), 11, 6
_AS_CLOSE = 1.2  # the lowest degree is taken whose misfit is within this factor of the least
# A cell pulls the fit up by at most so many deviations. The loss is convex, so no start can trap the fit.
_STEPS, _CLIP = 25, 1.5
# A glow's range is this many times the misfit, which a large object's edges exceed.
_SMOOTH = 20.0
_MIN_WIDTH = 0.15  # of a side: a peak of a smaller σ is an object
# The misfit is at least this fraction of the deepest miss, and of the range: a narrow peak is clipped too.
_OF_DEEPEST, _OF_RANGE = 0.5, 0.003


class Glow(NamedTuple):
    """The (D, H, W) light, and the deviation of the background from it."""

    light: Array
    misfit: float


class _Fit(NamedTuple):
    terms: Array
    values: Array
    misfit: float


def _along_axes(values: Array, matrices: list[Array]) -> Array:
    """A (D, H, W) array with each axis multiplied by its matrix."""
    xp, (first, second, third) = namespace(values), matrices
    values = second @ values @ third.T
    return xp.reshape(first @ xp.reshape(values, (values.shape[0], -1)), (-1, *values.shape[1:]))


def _axis(side: int) -> tuple[Array, Array]:
    """The matrix from voxels to the means of cells, and polynomials whose means are orthonormal."""
    xp, width, voxels = host_namespace, -(-side // _CELLS), host_namespace.arange(side)
    offsets = voxels - xp.rint(xp.linspace(0, side - width, -(-side // width)))[:, None]
    means = ((offsets >= 0) & (offsets < width)) / width
    degrees = xp.arange(min(_MAX_DEGREE, side // _VOXELS_PER_DEGREE) + 1)
    basis = xp.cos(xp.acos((2 * voxels[:, None] + 1) / side - 1) * degrees)
    return means, basis @ xp.linalg.inv(xp.linalg.qr(means @ basis)[1])


def _fits(cells: Array, bases: list[Array]) -> list[_Fit]:
    """Of rising degree, while that helps. Objects are bright, so only cells below a fit tell its misfit."""
    xp, clipped, transposed = host_namespace, cells, [each.T for each in bases]
    degrees = xp.indices([each.shape[1] for each in bases]).sum(axis=0)
    fits: list[_Fit] = []
    for degree in _DEGREES:
        for _ in range(_STEPS):
            terms = _along_axes(clipped, transposed) * (degrees <= degree)
            values = _along_axes(terms, bases)
            misfit = float(xp.sqrt(2 * xp.mean(xp.minimum(cells - values, 0) ** 2)))
            clipped = xp.minimum(cells, values + _CLIP * misfit)
        fits.append(_Fit(terms, values, misfit))
        if len(fits) > 2 and fits[-3].misfit <= _AS_CLOSE * misfit:
            break
    return fits


def _is_wide(light: Array) -> bool:
    """Whether no peak curves more than a Gaussian of the least width, and as high as all but a ramp."""
    xp = host_namespace
    for axis, side in enumerate(light.shape):
        slope = xp.diff(light, axis=axis).mean() if side > 1 else 0.0
        light = light - slope * xp.arange(side).reshape(-1, *[1] * (2 - axis))
    return all(
        -xp.diff(light, 2, axis=axis).min(initial=0) * (_MIN_WIDTH * side) ** 2 < xp.ptp(light)
        for axis, side in enumerate(light.shape)
    )


def find_glow(v: Array) -> Glow | None:
    """That of a finite (1, D, H, W) volume, if it has one."""
    if max(v.shape[1:]) < _MIN_SIDE:
        return None

    def on_device(*arrays: Array) -> list[Array]:
        return [namespace(v).astype(like(each, v), v.dtype) for each in arrays]

    means, bases = zip(*map(_axis, v.shape[1:]), strict=True)
    cells = to_numpy(_along_axes(v[0, ...], on_device(*means)))
    fits = _fits(cells.astype(float), [mean @ basis for mean, basis in zip(means, bases, strict=True)])
    least = min(each.misfit for each in fits)
    fit = next((each for each in fits if each.misfit <= _AS_CLOSE * least), fits[0])
    # Light that changes along one axis at a time is no glow: levelling the planes removes it exactly.
    sloping = sum(fit.values.mean(axis=axes, keepdims=True) for axes in ((0, 1), (0, 2), (1, 2)))
    extent = float(host_namespace.ptp(fit.values - sloping))
    if not (extent > _SMOOTH * fit.misfit and _is_wide(fit.values)):
        return None
    terms, *matrices = on_device(fit.terms, *bases)
    misfit = max(fit.misfit, _OF_DEEPEST * float((fit.values - cells).max()), _OF_RANGE * extent)
    return Glow(_along_axes(terms, matrices), misfit)
