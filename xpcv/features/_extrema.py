"""Extrema over position and scale."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.primitives import gather, sum_by_index, true_positions
from xpcv.features._detections import Extrema, strongest_first
from xpcv.features._peaks import clear_border, local_maxima
from xpcv.features._scale_space import (
    BASE_SIGMA,
    LAYERS,
    MARGIN,
    STEPS,
    VARIANCES,
    Grid,
    gaussian_octaves,
    octave_table,
    scaled_laplacians,
)
from xpcv.filters._taps import Taps

_MIN_SAMPLE = 0.8  # of the threshold: refinement raises a sample by less than a quarter


class Criteria(NamedTuple):
    """What makes an extremum a keypoint: it is no edge, is inside the margin, and Newton's method settles."""

    edge_ratio: float
    margin: int = MARGIN
    newton_steps: int = 3
    max_last_step: float = 0.1


class Octaves(NamedTuple):
    """A scale space to search: its Laplacians if their `variances` are given, or else its differences."""

    grid: Grid
    table: Array
    steps: tuple[Taps, ...]
    variances: tuple[float, ...] | None
    base_sigma: float


def _bases(t: Array) -> Array:
    """(N, 3, 3): the weights of three samples for a parabola's value, slope and curvature at `t`."""
    xp, one = namespace(t), namespace(t).ones_like(t)
    weights = [t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2, t - 0.5, -2 * t, t + 0.5, one, -2 * one, one]
    return xp.reshape(xp.stack(weights, axis=1), (-1, 3, 3))


def refine_cubes(cubes: Array, criteria: Criteria) -> tuple[Array, Array]:
    """(N, 4) offsets in x, y and layer and values at the tops of (N, 3, 3, 3) cubes, and which are valid.

    Newton's method runs on the triquadratic through all 27 samples. Its first step is Lowe's; the later ones
    remove the shift that he suffers from when the top lies between layers.
    """
    xp, edge_ratio = namespace(cubes), criteria.edge_ratio
    center = cubes[:, 1, 1, 1]
    cubes = cubes / center[:, None, None, None]
    x = y = s = xp.zeros_like(center)
    for step in range(criteria.newton_steps):
        slices = _bases(y)[:, None, ...] @ cubes @ xp.matrix_transpose(_bases(x))[:, None, ...]
        terms = _bases(s) @ xp.reshape(slices, (-1, 3, 9))
        value, gx, xx, gy, xy, yy = (terms[:, 0, i] for i in (0, 1, 2, 3, 4, 6))
        gs, xs, ys, ss = terms[:, 1, 0], terms[:, 1, 1], terms[:, 1, 3], terms[:, 2, 0]
        planar = xx * yy - xy * xy
        if step == 0:
            rounded = (xx + yy) * (xx + yy) * edge_ratio < (edge_ratio + 1) ** 2 * planar
        lean_x, lean_y = (yy * xs - xy * ys) / planar, (xx * ys - xy * xs) / planar
        ds = (lean_x * gx + lean_y * gy - gs) / (ss - lean_x * xs - lean_y * ys)
        dx, dy = (xy * gy - yy * gx) / planar - lean_x * ds, (xy * gx - xx * gy) / planar - lean_y * ds
        x, y, s = (clamp(at + move, -1.0, 1.0) for at, move in ((x, dx), (y, dy), (s, ds)))
    refined = xp.stack([x, y, s, (value + 0.5 * (gx * dx + gy * dy + gs * ds)) * center], axis=1)
    settled = dx * dx + dy * dy + ds * ds < criteria.max_last_step**2
    return refined, rounded & settled & xp.all(xp.abs(refined[:, :3]) < 1, axis=1)


def find_extrema(responses: Array, floor: Array, criteria: Criteria) -> tuple[Array, Array]:
    """The samples of (S, B, H, W) that lead their 26 neighbours and pass `floor`, one per image, either way.

    Returns their flat indices among the inner layers, ascending, and their rows from `refine_cubes`.
    """
    xp = namespace(responses)
    layers, images, height, width = responses.shape
    inner, floors = xp.reshape(responses[1:-1, ...], (-1, height, width)), xp.tile(floor, (layers - 2,))
    keys = true_positions(
        clear_border(local_maxima(inner, floors, 1) | local_maxima(-inner, floors, 1), criteria.margin)
    )
    offsets = [
        (s * images * height + y) * width + x for s in range(3) for y in (-1, 0, 1) for x in (-1, 0, 1)
    ]
    cubes = gather(xp.reshape(responses, (-1,)), keys[:, None] + like(offsets, keys))
    upright = xp.where(cubes[:, 13:14] > 0, cubes, -cubes)
    own = upright[:, 13:14]
    leading = true_positions(xp.all(own > upright[:, :9], axis=1) & xp.all(own >= upright[:, 18:], axis=1))
    refined, valid = refine_cubes(xp.reshape(gather(cubes, leading), (-1, 3, 3, 3)), criteria)
    kept = true_positions(valid)
    return gather(gather(keys, leading), kept), gather(refined, kept)


@op("extrema")
def search_differences(
    base: Array,
    shapes: tuple[tuple[int, int], ...],
    steps: tuple[Taps, ...],
    variances: Taps | None,
    floor: Array,
    criteria: Criteria,
) -> tuple[Array, Array, Array]:
    """Build octaves of `shapes` by five `steps` each, and `find_extrema` in the differences of their layers.

    With `variances` there are four steps, and the layers' scaled Laplacians replace the differences.
    Returns layers 1 to 3 of every octave as one flat array, the extrema's indices in it, and their rows.
    """
    xp = namespace(base)
    kept, keys, rows, start = [], [], [], 0
    for layers in gaussian_octaves(base, steps, len(shapes)):
        if variances is None:
            differences = xp.stack([layers[i + 1] - layers[i] for i in range(len(steps))])
        else:
            differences = scaled_laplacians(layers[0], layers[1:], variances)
        found, refined = find_extrema(differences, floor, criteria)
        kept += [xp.reshape(layer, (-1,)) for layer in layers[1 : LAYERS + 1]]
        keys.append(start + found)
        rows.append(refined)
        start += LAYERS * kept[-1].shape[0]
    return xp.concat(kept), xp.concat(keys), xp.concat(rows)


def _locate(octaves: Octaves, keys: Array, refined: Array) -> Extrema:
    """Extrema, from their indices in the grid's flat array and their refinements, in the image's frame."""
    xp, images = namespace(keys), octaves.grid.images
    own = gather(octaves.table, xp.searchsorted(like(octaves.grid.starts(), keys), keys, side="right") - 1)
    start, height, width = xp.unstack(xp.astype(own[:, :3], xp.int64), axis=1)
    plane, pixel = (keys - start) // (height * width), (keys - start) % (height * width)
    samples = xp.stack([pixel % width, pixel // width, plane // images + 1], axis=1)
    position = xp.astype(samples, xp.float64) + xp.astype(refined[:, :3], xp.float64)
    scale = xp.astype(own[:, 3] * octaves.base_sigma * 2 ** (position[:, 2] / LAYERS), xp.float32)
    return Extrema(plane % images, own[:, 4:] + own[:, 3:4] * position[:, :2], scale, refined[:, 3])


@op("extrema")
def search_octaves(
    base: Array, octaves: Octaves, threshold: Array, min_sample: float, criteria: Criteria, count: int | None
) -> tuple[Array, tuple[Array, ...], list[int]]:
    """Each image's `count` strongest extrema above its `threshold`, from samples of `min_sample` times that.

    Returns the flat layers of `search_differences`, the fields of `Extrema`, and each image's count.
    """
    xp, floor = namespace(base), min_sample * threshold
    pyramid, keys, refined = search_differences(
        base, octaves.grid.shapes, octaves.steps, octaves.variances, floor, criteria
    )
    found = _locate(octaves, keys, refined)
    found = strongest_first(found.take(true_positions(xp.abs(found.value) > xp.take(threshold, found.image))))
    if count is not None:
        rank = xp.arange(found.image.shape[0], device=device(base)) - xp.searchsorted(
            found.image, found.image
        )
        found = found.take(true_positions(rank < count))
    return pyramid, tuple(found), to_numpy(sum_by_index(found.image, base.shape[0])).tolist()


def detect_extrema(
    base: Array,
    grid: Grid,
    threshold: Array,
    edge_ratio: float,
    count: int | None,
    *,
    laplacian: bool = False,
) -> tuple[Array, Extrema, list[int]]:
    """`search_octaves` in the usual scale space. One host sync."""
    steps, variances = (STEPS[:-1], VARIANCES) if laplacian else (STEPS, None)
    octaves = Octaves(grid, octave_table(base, grid), steps, variances, BASE_SIGMA)
    pyramid, fields, counts = search_octaves(
        base, octaves, threshold, _MIN_SAMPLE, Criteria(edge_ratio), count
    )
    return pyramid, Extrema(*fields), counts
