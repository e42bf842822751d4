"""Growing one tree of a structured forest.

Segmentations have no distance of their own, so each is described by whether its pixels agree in a fixed set
of pairs. At each node the first principal component of those bits splits the patches into two classes, and
the test that separates the classes best, by Gini impurity, becomes the node's.
"""

import numpy as np
from numpy.typing import NDArray

from xpcv.backend.host.common.loops import kernel
from xpcv.backend.threads import run_bands

_SIDE = 16
_PAIR_BYTES, _NODE_BYTES = 64, 32  # a node looks at 256 of a tree's 512 pairs
_TRIED_FEATURES, _TRIED_THRESHOLDS = 96, 16
_PCA_SAMPLES, _SPLIT_SAMPLES = 128, 8192
_BITS = (np.arange(256)[:, None] >> np.arange(8) & 1).astype(np.float32)


@kernel
def _cut_patches(
    labels: NDArray,
    draws: NDArray,
    quota: int,
    pairs: NDArray,
    places: NDArray,
    masks: NDArray,
    bits: NDArray,
) -> int:
    """Take patches at `draws` (annotation, row, column): `quota` with a boundary, and as many without."""
    taken, size = np.zeros(2, np.int64), 0
    seen, patch = np.empty(4, np.int32), np.empty(_SIDE * _SIDE, np.uint8)
    for draw in range(len(draws)):
        k, top, left = draws[draw, 0], 2 * draws[draw, 1], 2 * draws[draw, 2]
        found, segment, seen[0] = 1, 0, labels[k, top, left]
        for i in range(_SIDE * _SIDE):
            label = labels[k, top + i // _SIDE, left + i % _SIDE]
            if label != seen[segment]:
                segment = 0
                while segment < min(found, 3) and seen[segment] != label:  # any beyond three count as one
                    segment += 1
                seen[segment], found = label, max(found, segment + 1)
            patch[i] = segment
        kind = int(found > 1)
        if taken[kind] < quota:
            places[size, 0], places[size, 1] = draws[draw, 1], draws[draw, 2]
            for i in range(_SIDE * _SIDE * kind):
                masks[size, 0, i // _SIDE] |= (int(patch[i]) & 1) << i % _SIDE
                masks[size, 1, i // _SIDE] |= (int(patch[i]) >> 1) << i % _SIDE
            for i in range(len(pairs) * kind):
                bits[size, i >> 3] |= int(patch[pairs[i, 0]] != patch[pairs[i, 1]]) << (i & 7)
            taken[kind] += 1
            size += 1
        if size == 2 * quota:
            break
    return size


@kernel(reassociate=True)
def _two_classes(bits: NDArray, members: NDArray, first: int, unpacked: NDArray) -> NDArray:
    """Which side of the mean each member lies on, along the principal axis of some of its bytes."""
    size, count = 8 * _NODE_BYTES, min(len(members), _PCA_SAMPLES)
    points, mean = np.empty((count, size), np.float32), np.zeros(size, np.float32)
    for i in range(count):
        member = members[i * len(members) // count]
        for byte in range(_NODE_BYTES):
            for bit in range(8):
                points[i, 8 * byte + bit] = unpacked[bits[member, first + byte], bit]
        for k in range(size):
            mean[k] += points[i, k]
    axis, scores = np.zeros(size, np.float32), np.zeros(count, np.float32)
    for i in range(count):
        for k in range(size):
            points[i, k] -= mean[k] / np.float32(count)
        scores[i] = np.float32(1 + i * 0.618 % 1) * np.float32(1 - 2 * (i & 1))
    for _ in range(6):  # power iteration
        axis[:] = 0
        for i in range(count):
            for k in range(size):
                axis[k] += scores[i] * points[i, k]
        for i in range(count):
            total = np.float32(0)
            for k in range(size):
                total += axis[k] * points[i, k]
            scores[i] = total
        scores /= np.abs(scores).max() + np.float32(1e-20)
    along = np.zeros(len(members), np.float32)
    for i in range(len(members)):
        total = np.float32(0)
        for byte in range(_NODE_BYTES):
            for bit in range(8):
                total += axis[8 * byte + bit] * unpacked[bits[members[i], first + byte], bit]
        along[i] = total
    return along > (along.mean(), along.max())[int(along.min() == along.max())]


@kernel
def _measure(
    values: NDArray,
    corners: NDArray,
    pitches: NDArray,
    members: NDArray,
    tests: NDArray,
    out: NDArray,
    start: int,
    stop: int,
) -> None:
    """`tests` holds, in rows, the row and the offset within it of a value and of the one to subtract."""
    for i in range(start, stop):
        corner, pitch = corners[members[i]], pitches[members[i]]
        for f in range(tests.shape[1]):
            a = values[np.uint64(corner + tests[0, f] * pitch + tests[1, f])]
            out[i, f] = int(a) - int(values[np.uint64(corner + tests[2, f] * pitch + tests[3, f])])


@kernel
def _best_test(measured: NDArray, classes: NDArray, min_leaf: int) -> tuple[int | np.intp, int]:
    """The column and threshold with the least Gini impurity, or column -1 if none lowers it."""
    size, columns = measured.shape
    tried = min(size, _TRIED_THRESHOLDS)
    thresholds, below = np.empty(tried * columns, np.int16), np.zeros((2, tried * columns), np.int16)
    for t in range(tried):
        for f in range(columns):
            thresholds[t * columns + f] = measured[(2 * t + 1) * size // (2 * tried), f]
    for i in range(size):
        counts, row = below[int(classes[i])], measured[i]
        for t in range(tried):
            for f in range(columns):
                counts[np.uint64(t * columns + f)] += row[f] <= thresholds[np.uint64(t * columns + f)]
    ones = np.float32(classes.sum())
    purity = np.empty(tried * columns, np.float32)
    for k in range(len(purity)):
        left_ones = np.float32(below[1, k])
        left = np.float32(below[0, k]) + left_ones
        right, right_ones = np.float32(size) - left, ones - left_ones
        score = left_ones * left_ones / max(left, np.float32(1)) + right_ones * right_ones / max(
            right, np.float32(1)
        )
        purity[k] = score if min(left, right) >= min_leaf else np.float32(0)
    best = purity.argmax()
    return (best % columns if purity[best] > ones * ones / size + 1e-3 else -1), thresholds[best]


@kernel(reassociate=True)
def _medoid(bits: NDArray, members: NDArray, unpacked: NDArray) -> int:
    """The member whose bits lie closest to their mean."""
    members = members[:: len(members) // 1024 + 1]
    pull = np.full(8 * _PAIR_BYTES, len(members) / 2, np.float32)
    for member in members:
        for byte in range(_PAIR_BYTES):
            for bit in range(8):
                pull[8 * byte + bit] -= unpacked[bits[member, byte], bit]
    best, least = members[0], np.float32(np.inf)
    for member in members:
        distance = np.float32(0)
        for byte in range(_PAIR_BYTES):
            for bit in range(8):
                distance += pull[8 * byte + bit] * unpacked[bits[member, byte], bit]
        if distance < least:
            best, least = member, distance
    return int(best)


class _Patches:
    """The training patches: where their features lie in all the images' channels, and their segments."""

    def __init__(
        self, channels: list[np.ndarray], labels: list[np.ndarray], count: int, rng: np.random.Generator
    ) -> None:
        pairs = rng.integers(_SIDE * _SIDE, size=(8 * _PAIR_BYTES, 2))
        parts, start = [], 0
        for planes, annotations in zip(channels, labels, strict=True):
            height, width, depth = planes.shape
            grid = (len(annotations), height - _SIDE + 1, width - _SIDE + 1)
            quota = max(1, min(count // (2 * len(channels)), int(np.prod(grid)) // 4))
            draws = np.stack(np.unravel_index(rng.permutation(np.prod(grid))[: 16 * quota], grid), axis=1)
            padded = np.pad(annotations, ((0, 0), (8, 9), (8, 9)), "symmetric")
            places = np.empty((2 * quota, 2), np.int64)
            masks, bits = (
                np.zeros((2 * quota, 2, _SIDE), np.uint16),
                np.zeros((2 * quota, _PAIR_BYTES), np.uint8),
            )
            size = _cut_patches(np.ascontiguousarray(padded), draws, quota, pairs, places, masks, bits)
            corners = start + (places[:size, 0] * width + places[:size, 1]) * depth
            order = np.argsort(corners, kind="stable")  # neighbours then share cache lines
            parts.append((corners[order], np.full(size, width * depth), masks[order], bits[order]))
            start += planes.size
        self.corners, self.pitches, self.masks, self.bits = map(np.concatenate, zip(*parts, strict=True))
        self.values = np.concatenate([planes.reshape(-1) for planes in channels])

    def measure(self, members: np.ndarray, tests: np.ndarray) -> np.ndarray:
        out = np.empty((len(members), tests.shape[1]), np.int16)
        run_bands(
            _measure,
            len(members),
            self.values,
            self.corners,
            self.pitches,
            members,
            tests,
            out,
            cost=8 * tests.shape[1],
        )
        return out


def grow_tree(
    first: np.ndarray,
    channels: list[np.ndarray],
    labels: list[np.ndarray],
    table: tuple[int, ...],
    patch_count: int,
    min_leaf: int,
    max_depth: int,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """One tree in the form of `forest_files`, from each image's channels and (K, H, W) labels."""
    patches = _Patches(channels, labels, patch_count, rng)
    y, x, channel = np.moveaxis(np.reshape(table, (-1, 2, 3)), 2, 0)
    across = x * first.shape[2] + channel
    all_tests = np.stack([y[:, 0], across[:, 0], y[:, 1], across[:, 1]])
    offered = rng.permutation(len(y))[: len(y) // 4]
    has_boundary = patches.masks.max(axis=(1, 2)) > 0

    splits, features, thresholds, leaves = [], [], [], []
    level = [np.arange(len(patches.corners))]
    for depth in range(max_depth + 1):
        following = []
        for members in level:
            column = -1
            if depth < max_depth and len(members) >= 2 * min_leaf and has_boundary[members].any():
                step = len(members) // _SPLIT_SAMPLES + 1
                some, draws = (
                    members[depth % step :: step].copy(),
                    rng.integers(2**31, size=_TRIED_FEATURES + 1),
                )
                classes = _two_classes(patches.bits, some, draws[-1] % (_PAIR_BYTES - _NODE_BYTES + 1), _BITS)
                tried = offered[draws[:-1] % len(offered)]
                measured = patches.measure(some, all_tests.take(tried, axis=1))
                column, threshold = _best_test(measured, classes, -(-min_leaf // step))
            if column >= 0:
                values = (
                    measured[:, column]
                    if step == 1
                    else patches.measure(members, all_tests.take([tried[column]], axis=1))[:, 0]
                )
                following += [members[values <= threshold], members[values > threshold]]
                features.append(tried[column])
                thresholds.append(threshold)
            else:
                leaves.append(_medoid(patches.bits, members, _BITS))
            splits.append(column >= 0)
        level = following
    drawn = has_boundary[leaves]
    return {
        "sizes": np.array([len(splits)], np.int64),
        "splits": np.array(splits),
        "features": np.array(features, np.uint16),
        "thresholds": np.array(thresholds, np.int16),
        "drawn": drawn,
        "masks": patches.masks[leaves][drawn],
    }
