"""GrabCut's rounds: fit colour mixtures to both sides, and cut between them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.segment.graph_cut import source_side

_COMPONENTS, _SAMPLES, _ROUNDS = 5, 4000, 5
_SMOOTHNESS = 50.0  # the paper's γ
_CENTERING = 2.0  # the log odds, for a box, that its middle is the object, and that its sides are not
_LEAST_VARIANCE = 1e-4  # for a contrast of 1
_UNIT = 64  # capacities are whole numbers, so that saturation is exact
_CERTAIN = 9 * _SMOOTHNESS  # more than all of a pixel's edges
_NEIGHBORS = (0, 1), (1, 0), (1, 1), (1, -1)


def _log_densities(mixture: list[tuple[NDArray, NDArray, float]], colors: NDArray) -> NDArray:
    """(K, N) for (C, N) colours."""
    return np.stack(
        [scale - ((whiten @ (colors - mean)) ** 2).sum(axis=0) / 2 for mean, whiten, scale in mixture]
    )


def _fit_mixture(colors: NDArray) -> list[tuple[NDArray, NDArray, float]]:
    """Split the widest cluster along its main axis (Orchard and Bouman 1991), and then reassign twice."""
    owner, channels = np.zeros(colors.shape[1], int), len(colors)

    def components() -> Iterator[tuple[int, NDArray, NDArray, NDArray]]:
        for name in np.unique(owner):
            own = colors[:, owner == name]
            spread = np.cov(own, bias=True) + _LEAST_VARIANCE * np.eye(channels)
            yield name, own.mean(axis=1, keepdims=True), *np.linalg.eigh(spread)

    for new in range(1, _COMPONENTS):
        name, mean, _, axes = max(components(), key=lambda each: each[2][-1])
        owner[(owner == name) & (axes[:, -1] @ (colors - mean) > 0)] = new
    for _ in range(3):
        mixture = [
            (
                mean,
                (axes / np.sqrt(variances)).T.astype(np.float32),
                math.log(np.mean(owner == name)) - float(np.log(variances).sum()) / 2,
            )
            for name, mean, variances, axes in components()
        ]
        owner = _log_densities(mixture, colors).argmax(axis=0)
    return mixture


def _edges(colors: NDArray) -> tuple[NDArray, NDArray]:
    """The `room` and `steps` of (C, H, W) colours with a margin of one."""
    _, height, width = colors.shape
    padded = np.pad(colors, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan).reshape(len(colors), -1)
    steps = np.array([sign * (y * (width + 2) + x) for y, x in _NEIGHBORS for sign in (1, -1)])
    gaps = [((padded[:, step:] - padded[:, :-step]) ** 2).sum(axis=0) for step in steps[::2]]
    typical = sum(float(np.nansum(gap)) for gap in gaps) / (4 * height * width)
    room = np.zeros((padded.shape[1], 8), np.int32)
    for way, (gap, step, offset) in enumerate(zip(gaps, steps[::2], _NEIGHBORS, strict=True)):
        weight = np.exp(gap / -max(2 * typical, 1e-12)) * (_UNIT * _SMOOTHNESS / math.hypot(*offset))
        room[:-step, 2 * way] = room[step:, 2 * way + 1] = np.rint(np.fmax(weight, 0))
    return room, steps


def cut_out(image: NDArray, inside: NDArray, outside: NDArray, box: tuple[int, ...] | None) -> NDArray:
    """The object in (C, H, W) float32 colours of unit contrast, with (H, W) pixels known to be in or out."""
    missing = ~(np.abs(image) < 1e6).all(axis=0)
    image, inside, outside = np.where(missing, np.float32(0), image), inside & ~missing, outside & ~inside
    prior, found = np.zeros(inside.shape, np.float32), inside.copy()
    if box is not None:
        x0, y0, x1, y1 = box
        x, y = ((2 * np.arange(size) + 1) / size - 1 for size in (x1 - x0, y1 - y0))
        prior[y0:y1, x0:x1] = _CENTERING * (1 - 2 * np.maximum(np.abs(x), y[:, None] ** 4))
        found[y0:y1, x0:x1] = True
        outside, found = outside | ~found, found & ~outside & ~missing
    free = ~(inside | outside | missing)
    if not free.any():
        return inside
    rows, columns = (np.flatnonzero(free.any(axis=axis)) for axis in (1, 0))
    part = np.s_[max(rows[0] - 1, 0) : rows[-1] + 2, max(columns[0] - 1, 0) : columns[-1] + 2]
    (room, steps), pixels, behind = _edges(image[:, *part]), image.reshape(len(image), -1), outside & ~missing
    found = found & (inside | (prior > 0)) if box is not None else found
    behind = behind if behind.any() else ~found & ~missing
    colors, odds = image[:, *part].reshape(len(image), -1), np.where(inside[part], _CERTAIN, -_CERTAIN)
    supply, given = np.zeros((2, len(room)), np.int32)
    for _ in range(_ROUNDS):
        sides = [np.flatnonzero(each) for each in (found, behind)]
        if not all(map(len, sides)):
            break
        fore, back = (
            _log_densities(_fit_mixture(pixels[:, each[:: len(each) // _SAMPLES + 1]]), colors).max(axis=0)
            for each in sides
        )
        evidence = np.clip((fore - back).reshape(odds.shape) + prior[part], -_CERTAIN, _CERTAIN)
        wanted = np.pad(np.rint(_UNIT * np.where(free[part], evidence, odds)).astype(np.int32), 1).ravel()
        supply, given = supply + wanted - given, wanted
        cut = source_side(room, supply, steps).reshape(len(odds) + 2, -1)[1:-1, 1:-1]
        if (cut == found[part]).all():
            break
        found[part] = cut
        behind = ~found & ~missing
    return found
