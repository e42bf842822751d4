"""From a window to a tight box, by ridge regression on its root cells and the shifts of its parts."""

from xpcv._typing import Array
from xpcv.backend.arrays import device, namespace
from xpcv.backend.dtypes import clamp

_RIDGE = 100.0
_MAX_SAMPLES = 2000
_MAX_OFFSET = 0.4  # of the box's side


def _sides(boxes: Array) -> Array:
    return namespace(boxes).tile(boxes[:, 2:] - boxes[:, :2], (1, 2))


def _flipped_where(offsets: Array, mirrored: Array) -> Array:
    xp = namespace(offsets)
    left, top, right, bottom = xp.unstack(offsets, axis=1)
    return xp.where(mirrored[:, None], xp.stack([-right, top, -left, bottom], axis=1), offsets)


def offsets_to(truths: Array, boxes: Array, mirrored: Array) -> Array:
    """How far each edge of (N, 4) boxes must move, relative to their sides and as if none were mirrored."""
    return _flipped_where((truths - boxes) / _sides(boxes), mirrored)


def tighten(boxes: Array, offsets: Array, mirrored: Array) -> Array:
    offsets = clamp(namespace(boxes).astype(offsets, boxes.dtype), -_MAX_OFFSET, _MAX_OFFSET)
    return boxes + _flipped_where(offsets, mirrored) * _sides(boxes)


def fit_regressor(vectors: Array, offsets: Array) -> Array:
    """The (D, 4) matrix from (N, D) vectors, whose last element is 1, to their offsets."""
    xp, step = namespace(vectors), -(-vectors.shape[0] // _MAX_SAMPLES)
    vectors, offsets = xp.astype(vectors[::step, :-1], xp.float64), offsets[::step, :]
    typical, mean_offset = xp.mean(vectors, axis=0), xp.mean(offsets, axis=0)
    centered, identity = vectors - typical, xp.eye(vectors.shape[0], dtype=xp.float64, device=device(vectors))
    matrix = centered.T @ xp.linalg.solve(centered @ centered.T + _RIDGE * identity, offsets - mean_offset)
    return xp.astype(xp.concat([matrix, (mean_offset - typical @ matrix)[None, :]]), xp.float32)
