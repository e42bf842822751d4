"""Extrema over position and scale, and what every detector in the scale space does with them."""

from typing import Any, NamedTuple

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.dtypes import clamp
from xpcv.backend.images import Layout, as_stack
from xpcv.backend.primitives import gather, sum_by_index, top_per_group, true_positions
from xpcv.color._contrast import Contrast, measure_contrast
from xpcv.color._gray import gray_planes
from xpcv.features._corners import away_from_border
from xpcv.features._keypoints import Keypoints
from xpcv.features._peaks import local_maxima
from xpcv.features._scale_space import LAYERS, Grid, gaussian_octaves, layer_sigma
from xpcv.filters._fill import fill_smoothly
from xpcv.filters._integral import integral_image
from xpcv.filters._taps import Taps

_NEWTON_STEPS = 3
_ROUNDING = 2e-6


class Scene(NamedTuple):
    """An image ready for the scale space. `missing` is None if every pixel counts."""

    planes: Array
    layout: Layout
    contrast: Contrast
    missing: Array | None

    def share_of_contrast(self, share: float) -> Array:
        xp = namespace(self.planes)
        return xp.maximum(share * self.contrast.span, _ROUNDING * xp.abs(self.contrast.high))


class Spots(NamedTuple):
    """The findings of a whole batch, one for each row. Only those marked `real` count."""

    image: Array
    xy: Array
    scale: Array
    value: Array
    real: Array


def prepare_scene(image: Any, mask: Any, channel_axis: ChannelAxis) -> Scene:
    """Missing pixels are filled smoothly, or one NaN would spoil the whole of the coarser octaves."""
    planes, layout, valid = gray_planes(image, channel_axis, mask, centered=True)
    xp, contrast = namespace(planes), measure_contrast(planes)
    if valid is None and not xp.isdtype(as_stack(image, channel_axis)[0].dtype, "real floating"):
        return Scene(planes, layout, contrast, None)
    known = xp.isfinite(planes)
    if xp.all(known):
        return Scene(planes, layout, contrast, None)
    filled = fill_smoothly(planes[..., None], known)[..., 0]
    return Scene(filled, layout, contrast, ~known)


def _bases(t: Array) -> Array:
    """(N, 3, 3): the weights of three samples for a parabola's value, slope and curvature at `t`."""
    xp, one = namespace(t), namespace(t).ones_like(t)
    weights = [t * (t - 1) / 2, 1 - t * t, t * (t + 1) / 2, t - 0.5, -2 * t, t + 0.5, one, -2 * one, one]
    return xp.reshape(xp.stack(weights, axis=1), (-1, 3, 3))


def refine_cubes(cubes: Array, edge_ratio: float) -> tuple[Array, Array]:
    """(N, 4) offsets in x, y and layer and values at the tops of (N, 3, 3, 3) cubes, and which are sound.

    Newton's method runs on the triquadratic through all 27 samples. Its first step is Lowe's; the later ones
    remove the shift that he suffers from when the top lies between layers.
    """
    xp = namespace(cubes)
    center = cubes[:, 1, 1, 1]
    cubes = cubes / center[:, None, None, None]
    x = y = s = xp.zeros_like(center)
    for step in range(_NEWTON_STEPS):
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
    settled = dx * dx + dy * dy + ds * ds < 0.01
    return refined, rounded & settled & xp.all(xp.abs(refined[:, :3]) < 1, axis=1)


def find_extrema(responses: Array, floor: Array, edge_ratio: float, margin: int) -> tuple[Array, Array]:
    """The samples of (S, B, H, W) that lead their 26 neighbours and pass `floor`, one per image, either way.

    Returns their flat indices among the inner layers, ascending, and their rows from `refine_cubes`.
    """
    xp = namespace(responses)
    layers, images, height, width = responses.shape
    inner, floors = xp.reshape(responses[1:-1, ...], (-1, height, width)), xp.tile(floor, (layers - 2,))
    keys = true_positions(
        away_from_border(local_maxima(inner, floors, 1) | local_maxima(-inner, floors, 1), margin)
    )
    offsets = [
        (s * images * height + y) * width + x for s in range(3) for y in (-1, 0, 1) for x in (-1, 0, 1)
    ]
    cubes = gather(xp.reshape(responses, (-1,)), keys[:, None] + like(offsets, keys))
    upright = xp.where(cubes[:, 13:14] > 0, cubes, -cubes)
    own = upright[:, 13:14]
    leading = true_positions(xp.all(own > upright[:, :9], axis=1) & xp.all(own >= upright[:, 18:], axis=1))
    refined, sound = refine_cubes(xp.reshape(gather(cubes, leading), (-1, 3, 3, 3)), edge_ratio)
    kept = true_positions(sound)
    return gather(gather(keys, leading), kept), gather(refined, kept)


@op("extrema")
def search_differences(
    base: Array, shapes: Any, steps: tuple[Taps, ...], floor: Array, edge_ratio: float, margin: int
) -> tuple[Array, Array, Array]:
    """Build octaves of `shapes` by five `steps` each, and `find_extrema` in the differences of their layers.

    Returns layers 1 to 3 of every octave as one flat array, the extrema's indices in it, and their rows.
    """
    xp = namespace(base)
    kept, keys, rows, start = [], [], [], 0
    for layers in gaussian_octaves(base, steps, len(shapes)):
        differences = xp.stack([layers[i + 1] - layers[i] for i in range(len(steps))])
        found, refined = find_extrema(differences, floor, edge_ratio, margin)
        kept += [xp.reshape(layer, (-1,)) for layer in layers[1 : LAYERS + 1]]
        keys.append(start + found)
        rows.append(refined)
        start += LAYERS * kept[-1].shape[0]
    return xp.concat(kept), xp.concat(keys), xp.concat(rows)


def locate(grid: Grid, keys: Array, refined: Array) -> Spots:
    """Extrema, from their indices in the grid's flat array and their refinements, in the image's frame."""
    xp = namespace(keys)
    octave = xp.searchsorted(like(grid.starts(), keys), keys, side="right") - 1
    start, height, width = xp.unstack(grid.layout(octave), axis=1)
    plane, pixel = (keys - start) // (height * width), (keys - start) % (height * width)
    samples = xp.stack([pixel % width, pixel // width, plane // grid.images + 1], axis=1)
    position = xp.astype(samples, xp.float64) + xp.astype(refined[:, :3], xp.float64)
    step, origin = grid.placement(octave)
    scale = xp.astype(step[:, 0] * layer_sigma(position[:, 2]), xp.float32)
    real = xp.ones_like(keys, dtype=xp.bool)
    return Spots(plane % grid.images, origin + step * position[:, :2], scale, refined[:, 3], real)


def _on_known_ground(spots: Spots, missing: Array) -> Array:
    """Whether a spot's own pixel is known, and nearly all within 2σ, so that no outline can have made it."""
    xp = namespace(missing)
    _, height, width = missing.shape
    sums = xp.reshape(integral_image(xp.astype(missing, xp.int32)), (-1,))
    x, y = xp.unstack(xp.astype(xp.round(spots.xy), xp.int64), axis=1)

    def within(reach: Any) -> Array:
        left, right = clamp(x - reach, 0, width), clamp(x + reach + 1, 0, width)
        top, bottom = (
            (spots.image * (height + 1) + clamp(row, 0, height)) * (width + 1)
            for row in (y - reach, y + reach + 1)
        )
        total = xp.take(sums, bottom + right) - xp.take(sums, bottom + left)
        return xp.astype(total - xp.take(sums, top + right) + xp.take(sums, top + left), xp.int64)

    reach = xp.astype(xp.ceil(2 * spots.scale), xp.int64)
    return (within(0) == 0) & (20 * within(reach) < (2 * reach + 1) ** 2)


def strongest_spots(spots: Spots, scene: Scene, count: int | None) -> Spots:
    """Spots by image and then by strength, with at most `count` real ones for each image. No host sync."""
    xp, images = namespace(spots.xy), scene.planes.shape[0]
    real = spots.real if scene.missing is None else spots.real & _on_known_ground(spots, scene.missing)
    strength = xp.where(real, xp.abs(spots.value), -1.0)
    if count is None or count * images >= real.shape[0]:
        order = xp.argsort(strength, descending=True)
        order = xp.take(order, xp.argsort(xp.take(spots.image, order)))
        real = xp.take(real, order)
    else:
        by_image = xp.argsort(spots.image)
        slots, filled = top_per_group(
            xp.take(strength, by_image), xp.take(spots.image, by_image), images, count
        )
        order = xp.take(by_image, xp.reshape(slots, (-1,)))
        real = xp.take(real, order) & xp.reshape(filled, (-1,))
    return Spots(*(gather(column, order) for column in spots))._replace(real=real)


def split_by_image(points: Keypoints, image: Array, scene: Scene, count: int | None) -> Any:
    """One result for each image, from points ordered by `image`. One host sync for a batch."""
    images = scene.planes.shape[0]
    totals = [len(points)] if images == 1 else to_numpy(sum_by_index(image, images)).tolist()
    results, start = [], 0
    for total in totals:
        results.append(points[start : start + (total if count is None else min(count, total))])
        start += total
    return scene.layout.ragged(results)
