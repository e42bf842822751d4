"""Alignment by intensity that looks past a burnt-in date, logo or scale bar."""

import math

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace
from xpcv.geometry import Transform
from xpcv.register._intensity import MIN_SIDE, Overlay, is_borne_out, overlay, travel
from xpcv.register._levels import Cells, Levels

xp = host_namespace

_CELLS, _MIN_CELL = 32, 8  # along an image's side, and in pixels
# In a stamp's cells the images share this many times the gradient energy of the upper quartile of cells,
_DOMINANCE = 2.0
# and the gradients correlate so well: digits that change pass the first, and a slow scene fails the last.
_LIKENESSES = (0.3, 0.9, 0.99, 0.999)
# It may have had a say if it holds this fraction of all the energy, or if the motion is under so many pixels.
_MIN_ENERGY, _STILL = 0.05, 2.0
_DEVIATIONS = 4.0  # by which the rest of the image must disagree with the whole, to overrule it
_MAX_SPREAD = 0.4  # the fraction of the rows of cells, or of the columns, that stamps lie in
_NOISE_ENERGY = 0.25  # the most that noise of unit variance gives


def _cell_energies(moving: Levels, fixed: Levels, generality: int, grid: Cells) -> tuple[Array, Array]:
    """For each cell, the mean product of the images' gradients at the same places, and their mean square."""
    template = fixed.template(0, generality)
    first, second = moving.slopes(template.xy), template.slopes
    known = template.known & xp.isfinite(first[0])
    owners, size = grid.owners(template.points)[known], grid.hidden.size
    shared, energy = (
        xp.bincount(owners, (each[0] + each[1])[known], size) / xp.bincount(owners, minlength=size).clip(1)
        for each in (first * second, (first * first + second * second) / 2)
    )
    return shared.reshape(grid.hidden.shape), energy.reshape(grid.hidden.shape)


def _grown(cells: Array) -> Array:
    cells = xp.pad(cells, 1)
    cells = cells[:-2] | cells[1:-1] | cells[2:]
    return cells[:, :-2] | cells[:, 1:-1] | cells[:, 2:]


def _unless_overruled(whole: Overlay | None, part: Overlay, shape: tuple[int, int]) -> Overlay | None:
    """A fit of the whole is the more precise, but one of a part that is surely the scene can be trusted."""
    gap = travel(xp.linalg.solve(whole.matrix, part.matrix), shape) if whole else math.inf
    return part if gap > _DEVIATIONS * part.deviation else whole


def _past_stamps(moving: Levels, fixed: Levels, model: type[Transform]) -> Overlay | None:
    """`overlay`, checked by another without the few strong parts that are the same in both images."""
    found = overlay(moving, fixed, model)
    if moving.shape != fixed.shape or min(fixed.shape) < MIN_SIDE:
        return found
    side = max(_MIN_CELL, round(math.sqrt(math.prod(fixed.shape)) / _CELLS))
    grid = Cells(xp.zeros([math.ceil(length / side) for length in fixed.shape], dtype=bool), side)
    shared, energy = _cell_energies(moving, fixed, model.generality, grid)
    dominant = shared > _DOMINANCE * xp.sort(energy.ravel())[energy.size * 3 // 4]
    is_still = found is not None and travel(found.matrix, fixed.shape) < _STILL
    for likeness in _LIKENESSES:
        cells = dominant & (shared > likeness * energy)
        if not shared[cells].sum() > (0 if is_still else _MIN_ENERGY * energy.sum()):
            return found
        if min(cells.any(axis=axis).mean() for axis in (0, 1)) <= _MAX_SPREAD:
            break
    else:
        return found
    grid = grid._replace(hidden=_grown(cells))
    if rest := overlay(moving.without(grid), fixed.without(grid), model):
        return _unless_overruled(found, rest, fixed.shape)
    # Only the strong parts match. They are the scene if all else is noise, or is alike too.
    detail = energy[~grid.hidden] - _NOISE_ENERGY * max(moving.noise, fixed.noise) ** 2
    return None if is_still and shared[~grid.hidden].sum() < _LIKENESSES[0] * detail.sum() else found


def overlay_scene(moving: Levels, fixed: Levels, model: type[Transform]) -> Overlay | None:
    """`overlay`, past what stays with the camera: stamps, and the lens's shading."""
    if min(*moving.shape, *fixed.shape) < MIN_SIDE or not any(light := fixed.light(model.generality)):
        return _past_stamps(moving, fixed, model)
    flat = moving.flattened(), fixed.flattened()
    detail = _past_stamps(*flat, model)
    if detail and light.is_shaded:
        return detail
    found = _past_stamps(moving, fixed, model)
    if detail:
        return _unless_overruled(found, detail, fixed.shape)
    if found is None:
        return None
    # The detail is too faint to fit alone, but it can still tell whether a fit of the whole is right.
    is_still = travel(found.matrix, fixed.shape) < _STILL
    if not light.is_shaded and not is_still:  # blotches that move are the scene
        return found
    if light.is_shaded and is_still:  # the bowl's curvature is left, and would agree
        flat = flat[0].flattened(), flat[1].flattened()
    return found if is_borne_out(*flat, model, found.matrix) else None
