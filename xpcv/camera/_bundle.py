"""Bundle adjustment of cameras and points. Points are eliminated (Triggs et al. 2000)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, host_namespace, like, namespace, to_numpy
from xpcv.backend.checks import as_points
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, gather, host_step_if_small, kth_greatest, scatter, sum_by_index
from xpcv.backend.records import record
from xpcv.camera import _lens as lens
from xpcv.camera._pinhole import Camera, as_camera, posed
from xpcv.fit._estimator import finite
from xpcv.fit._levenberg_marquardt import Step, damped, levenberg_marquardt
from xpcv.fit._losses import LOSSES, MEDIAN_LENGTH
from xpcv.geometry._matrices import invert, rotation_3d, solve

# The reduced system is dense: this many cameras make 300 MB of it.
MAX_CAMERAS = 1000
# In pixels: the least noise that the loss assumes, and the error of a point behind its camera.
_MIN_NOISE, _BEHIND = 0.01, 1e4
# The scene's scale is free, so the equations are singular without some damping.
_MIN_DAMPING = 1e-9
_LOSS = LOSSES["cauchy"]


@record
class Bundle:
    """Cameras and points that agree with their observations.

    Attributes
    ----------
    cameras : list of Camera
        The adjusted cameras.
    points : array, shape (N, 3)
        The adjusted points.
    rms : float
        The root mean square reprojection error in pixels, of all observations, false ones too.
    errors : array, shape (M,)
        That of each observation. It is infinite for a point behind its camera.
    """

    cameras: list[Camera]
    points: Array
    rms: float
    errors: Array


class _Scene(NamedTuple):
    """Each camera's pose and its (fx, skew, cx, fy, cy) and eight coefficients; and the points."""

    rotations: Array
    centers: Array
    lenses: Array
    points: Array


@op("bundle")
def eliminate_points(
    rows: Array, columns: Array, views: Array, owners: Array, count: int, size: int, damping: float
) -> tuple[Array, Array]:
    """The damped Schur complement, with the gradient as its last column, and the points' inverse blocks.

    `rows` are (2, Q + 4, M): for x and y, the derivatives by a camera's Q parameters and by the point, and
    the residual. `columns` (C, Q) places these among `size` unknowns. `owners`, of `count` points, ascend.
    """
    xp, width, rows = namespace(rows), columns.shape[1], namespace(rows).permute_dims(rows, (2, 0, 1))
    by_point, kept = rows[..., width:-1], xp.concat([rows[..., :width], rows[..., -1:]], axis=-1)
    columns, side = xp.concat([columns, 0 * columns[:, :1] + size], axis=1), size + 1
    blocks = sum_by_index(views, columns.shape[0], kept.mT @ kept)
    cells = xp.reshape(columns[:, :, None] * side + columns[:, None, :], (-1,))
    reduced = damped(
        xp.reshape(sum_by_index(cells, side * side, xp.reshape(blocks, (-1,))), (side, side)), damping
    )
    inverses = finite(invert(damped(sum_by_index(owners, count, by_point.mT @ by_point), damping)))
    parts = list(chunks(count, 3 * side))
    bounds = to_numpy(
        xp.searchsorted(owners, like([*(part.start for part in parts), count], owners))
    ).tolist()
    for part, start, stop in zip(parts, bounds, bounds[1:], strict=False):
        cells = (owners[start:stop, None] - part.start) * side + gather(columns, views[start:stop])
        coupling = xp.reshape(kept[start:stop, ...].mT @ by_point[start:stop, ...], (-1, 3))
        coupling = sum_by_index(xp.reshape(cells, (-1,)), (part.stop - part.start) * side, coupling)
        coupling = xp.reshape(coupling, (-1, side, 3)).mT
        reduced -= xp.reshape(coupling, (-1, side)).mT @ xp.reshape(
            inverses[part, ...] @ coupling, (-1, side)
        )
    return reduced[:size, :], inverses


class _Sightings:
    """Observations in the order of their points. Arrays have them last, so that each entry is contiguous."""

    def __init__(self, cameras: list[Camera], views: Array, owners: Array, pixels: Array, terms: int) -> None:
        xp, self.views, self.owners, self.terms = namespace(pixels), views, owners, terms
        self.pixels, lengths = xp.unstack(pixels, axis=1), [each.distortion.shape[0] for each in cameras]
        self.kinds, self.lengths = sorted(set(lengths)), gather(like(lengths, views), views)
        self.is_ideal = terms < 2 and not any(
            each.lens != "pinhole" or each.distortion.any() for each in cameras
        )

    def _spread(self, table: Array, indices: Array) -> Array:
        xp = namespace(table)
        return xp.take(xp.reshape(table, (table.shape[0], -1)).mT, indices, axis=1)

    def _through_lenses(self, x: Array, y: Array, coefficients: Array) -> list[Array]:
        """The distorted point, its Jacobian, and its derivatives by the free coefficients."""
        xp = namespace(x)
        found = [x, y, xp.ones_like(x), xp.zeros_like(x), xp.ones_like(x)]
        for kind in () if self.is_ideal else self.kinds:
            own = coefficients[:kind, :]
            parts = [*lens.distort(x, y, own), *lens.distortion_jacobian(x, y, own)]
            if self.terms > 1:
                parts += [
                    each for pair in lens.by_coefficients(x, y, own, range(self.terms - 1)) for each in pair
                ]
            if kind != self.kinds[0]:
                parts = [xp.where(self.lengths == kind, *pair) for pair in zip(parts, found, strict=True)]
            found = parts
        return found

    def linearize(self, scene: _Scene) -> tuple[Array, Array]:
        """The squared errors, and the `rows` of `eliminate_points`."""
        xp, inner = namespace(scene.points), self._spread(scene.lenses, self.views)
        r = xp.unstack(self._spread(scene.rotations, self.views))
        p = xp.unstack(self._spread(scene.points, self.owners) - self._spread(scene.centers, self.views))
        X, Y, Z = (r[at] * p[0] + r[at + 1] * p[1] + r[at + 2] * p[2] for at in (0, 3, 6))
        x, y, (fx, skew, cx, fy, cy) = X / Z, Y / Z, xp.unstack(inner[:5, :])
        u, v, xx, xy, yy, *by_lens = self._through_lenses(x, y, inner[5:, :])
        lines = []
        for a, b, center, pixel in ((fx, skew, cx, self.pixels[0]), (0.0, fy, cy, self.pixels[1])):
            across, down, offset = (a * xx + b * xy) / Z, (a * xy + b * yy) / Z, a * u + b * v
            ahead = -across * x - down * y
            by_point = [across * r[i] + down * r[3 + i] + ahead * r[6 + i] for i in range(3)]
            by_turn = [Y * ahead - Z * down, Z * across - X * ahead, X * down - Y * across]
            by_inner = [offset] * (self.terms > 0)
            by_inner += [a * du + b * dv for du, dv in zip(by_lens[::2], by_lens[1::2], strict=True)]
            # The unknown is the centre's move backward, whose derivatives are the point's.
            lines += [*by_turn, *by_point, *by_inner, *by_point, offset + center - pixel]
        rows = xp.reshape(xp.stack(lines), (2, len(lines) // 2, -1))
        squares = rows[0, -1, :] ** 2 + rows[1, -1, :] ** 2
        is_seen = (Z > 0) & (squares < _BEHIND**2)
        if not xp.all(is_seen):
            rows, squares = xp.where(is_seen, rows, 0.0), xp.where(is_seen, squares, _BEHIND**2)
        return squares, rows


def _columns(cameras: list[Camera], terms: int) -> tuple[list[list[int]], int]:
    """Each camera's unknowns, and how many there are. Cameras with equal lenses share that one's."""
    lenses: dict[bytes, int] = {}
    columns = []
    for index, each in enumerate(cameras):
        first = 6 * len(cameras) + terms * lenses.setdefault(
            each.K.tobytes() + each.distortion.tobytes(), len(lenses)
        )
        columns.append([*range(6 * index, 6 * index + 6), *range(first, first + terms)])
    return columns, 6 * len(cameras) + terms * len(lenses)


def _moved(scene: _Scene, changes: Array, moves: Array) -> _Scene:
    xp, lenses, terms = namespace(changes), scene.lenses, changes.shape[1] - 6
    if terms:
        zoom = xp.exp(changes[:, 6:7] * like([1.0, 1.0, 0.0, 1.0, 0.0], changes))
        free = lenses[:, 5 : 4 + terms] + changes[:, 7:] if terms > 1 else lenses[:, :0]
        lenses = xp.concat([lenses[:, :5] * zoom, free, lenses[:, 4 + terms :]], axis=1)
    rotations = rotation_3d(changes[:, :3]) @ scene.rotations
    return _Scene(rotations, scene.centers - changes[:, 3:6], lenses, scene.points + moves)


@host_step_if_small
def adjust_bundle(
    given: list[Camera],
    points: Array,
    views: Array,
    owners: Array,
    pixels: Array,
    terms: int,
    tolerance: float,
) -> Bundle:
    """`terms` counts the free parameters of each lens: the focal length, and then k1 and k2."""
    xp, cameras, order, count = (
        namespace(points),
        to_numpy(given),
        namespace(points).argsort(owners),
        points.shape[0],
    )
    seen = _Sightings(cameras, gather(views, order), gather(owners, order), gather(pixels, order), terms)
    listed, size = _columns(cameras, terms)
    columns = like(listed, views)
    lenses = [[*each.K.flat[[0, 1, 2, 4, 5]], *each.distortion, *[0.0] * 4][:13] for each in cameras]
    rotations, shifts = (host_namespace.stack([getattr(each, name) for each in cameras]) for name in "Rt")
    centers = -host_namespace.linalg.solve(rotations, shifts[..., None])[..., 0]
    scene = _Scene(like(rotations, points), like(centers, points), like(lenses, points), points)
    # The first camera that sees anything holds the world's frame.
    first = int(xp.min(views))
    free = like([each for each in range(size) if each // 6 != first], views, xp.int64)
    latest = seen.linearize(scene)

    def linearize(scene: _Scene) -> tuple[float, Step[_Scene]]:
        squares, rows = latest
        median = float(kth_greatest(squares[None, :], squares.shape[0] // 2)[0])
        # The points' own freedom shrinks residuals.
        spare = max(1 - 1.5 * count / squares.shape[0], 0.25)
        scale = (_LOSS.tuning * max(math.sqrt(median / spare) / MEDIAN_LENGTH[2], _MIN_NOISE)) ** 2
        rows = rows * xp.sqrt(_LOSS.weight(squares / scale))

        def step(damping: float) -> tuple[_Scene, float]:
            nonlocal latest
            reduced, inverses = eliminate_points(
                rows, columns, seen.views, seen.owners, count, size, max(damping, _MIN_DAMPING)
            )
            reduced = gather(reduced, free)
            change = -solve(xp.take(reduced, free, axis=1), reduced[:, -1:])[:, 0]
            changes = gather(
                scatter(xp.zeros(size, dtype=xp.float64, device=device(rows)), free, change, "set"), columns
            )
            left = rows[:, -1, :] + xp.sum(rows[:, :-4, :] * xp.take(changes.mT, seen.views, axis=1), axis=1)
            pulls = xp.unstack(xp.sum(rows[:, -4:-1, :] * left[:, None, :], axis=0))
            pull = xp.stack([sum_by_index(seen.owners, count, each) for each in pulls], axis=1)
            trial = _moved(scene, changes, -(inverses @ pull[..., None])[..., 0])
            latest = seen.linearize(trial)
            return trial, float(xp.sum(_LOSS.value(latest[0] / scale)))

        return float(xp.sum(_LOSS.value(squares / scale))), step

    scene, _ = levenberg_marquardt(linearize, scene, damping=1e-4, tolerance=tolerance)
    squares = seen.linearize(scene)[0]
    squares = scatter(xp.zeros_like(squares), order, xp.where(squares < _BEHIND**2, squares, xp.inf), "set")
    adjusted = []
    for each, rotation, center, row in zip(cameras, *to_numpy(scene[:3]), strict=True):
        inner = host_namespace.asarray([row[:3], [0, *row[3:5]], [0, 0, 1]])
        fields = inner, rotation, -(rotation @ center), row[5 : 5 + each.distortion.shape[0]]
        K, R, t, distortion = (like(field, points) for field in fields)
        adjusted.append(posed(each, R, t, K=K, distortion=distortion))
    return Bundle(adjusted, scene.points, math.sqrt(float(xp.mean(squares))), xp.sqrt(squares))


def _indices(given: ArrayLike, name: str, limit: int, pixels: Array) -> Array:
    indices = as_array(given, name)
    xp = namespace(indices)
    if indices.shape != pixels.shape[:1]:
        raise ValueError(f"{name} must be {pixels.shape[0]} integers, got the shape {indices.shape}")
    values = xp.astype(indices, xp.float64)
    if not xp.all((values >= 0) & (values < limit) & (values == xp.round(values))):
        raise ValueError(f"{name} must lie in 0 to {limit - 1}, and be whole numbers")
    return like(xp.astype(values, xp.int64), pixels)


@public
def bundle_adjust(
    cameras: Sequence[Camera | ArrayLike],
    points: ArrayLike,
    observations: tuple[ArrayLike, ArrayLike, ArrayLike],
    *,
    intrinsics: bool = False,
) -> Bundle:
    """Move cameras and points to the least reprojection error, under a Cauchy loss that follows the noise.

    The first camera stays where it is. The scale is not determined, and stays near the one given.

    Parameters
    ----------
    cameras : sequence of Camera
        Up to 1,000 cameras, in roughly the right poses.
    points : array, shape (N, 3)
        Roughly the right points.
    observations : (array, array, array)
        The (M,) indices of cameras, the (M,) indices of points, and the (M, 2) pixels at which they are seen.
    intrinsics : bool
        Whether to refine the focal length, k1 and k2 too. Cameras whose lenses are equal keep sharing one.

    Returns
    -------
    bundle : Bundle
        What no observation names stays as it was.
    """
    rig, world = [as_camera(each) for each in cameras], as_points(points, "points", dimensions=(3,))
    if len(rig) > MAX_CAMERAS:
        raise ValueError(f"cameras must be at most {MAX_CAMERAS}, got {len(rig)}; adjust the scene in parts")
    if len(observations) != 3 or (pixels := as_points(observations[2], "observations' pixels")).shape[0] == 0:
        raise ValueError("observations must be (camera indices, point indices, pixels), and not empty")
    namespace(world, pixels)
    views = _indices(observations[0], "observations' camera indices", len(rig), pixels)
    owners = _indices(observations[1], "observations' point indices", world.shape[0], pixels)
    return adjust_bundle(rig, world, views, owners, pixels, 3 if intrinsics else 0, 1e-5)
