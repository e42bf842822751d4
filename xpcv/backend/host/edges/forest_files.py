"""The stored form of a forest, which holds no pointer that a damaged file could aim elsewhere.

Each tree lists its nodes level by level. `sizes` counts each tree's nodes and `splits` marks those with a
test, whose `features` and `thresholds` follow in order. `drawn` marks the leaves with one of the `masks`.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from xpcv._typing import Tree
from xpcv.backend.arrays import map_arrays

_TYPES = {
    "sizes": np.int64,
    "splits": bool,
    "features": np.uint16,
    "thresholds": np.int16,
    "drawn": bool,
    "masks": np.uint16,
}
_MAX_LEVELS = 65


def fingerprint(data: Tree, options: dict[str, int]) -> str:
    """A short name for a training job, so that a checkpoint is never used for another."""
    digest = hashlib.sha256(repr(options).encode())
    map_arrays(lambda array: digest.update(repr(array.shape).encode() + array.tobytes()), data)
    return digest.hexdigest()[:12]


def join_trees(trees: list[dict[str, NDArray]]) -> dict[str, NDArray]:
    return {name: np.concatenate([tree[name] for tree in trees]) for name in _TYPES}


def check_tree(stored: dict[str, NDArray], feature_count: int) -> dict[str, NDArray]:
    """Return one tree or several, or raise ValueError unless every path ends at a leaf within them."""
    for name, dtype in _TYPES.items():
        if stored[name].dtype != dtype or stored[name].shape[1:] != ((2, 16) if name == "masks" else ()):
            raise ValueError(f"it is damaged: {name} is {stored[name].dtype} of shape {stored[name].shape}")
    sizes, splits, features, thresholds, drawn, masks = (stored[name] for name in _TYPES)
    counts_fit = (
        0 < len(sizes) <= 256
        and 0 < sizes.min() <= sizes.max() <= sizes.sum() == len(splits) < 2**31
        and len(features) == len(thresholds) == splits.sum() == len(splits) - len(drawn)
        and len(masks) == drawn.sum()
    )
    if not counts_fit or features.max(initial=0) >= feature_count:
        raise ValueError("it is damaged: its arrays do not fit one another")
    for tree in np.split(splits, np.cumsum(sizes)[:-1]):
        start, stop = 0, 1
        for _ in range(_MAX_LEVELS):
            start, stop = stop, stop + 2 * int(tree[start:stop].sum())
        if not start == stop == len(tree):
            raise ValueError("it is damaged: its nodes do not form trees")
    return stored


def link_trees(stored: dict[str, NDArray], feature_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The roots, nodes and masks that detection runs on."""
    check_tree(stored, feature_count)
    sizes, splits, features, thresholds, drawn, masks = (stored[name] for name in _TYPES)
    nodes = np.zeros((len(splits), 2), np.int32)
    nodes[splits, 0] = features.astype(np.int32) << 16 | thresholds.view(np.uint16)
    # Before a split's children come all the roots so far, and two nodes for each earlier split.
    tree = np.repeat(np.arange(len(sizes)), sizes)[splits]
    nodes[splits, 1] = tree + 1 + 2 * np.arange(len(tree))
    nodes[~splits, 1] = ~(np.cumsum(drawn) * drawn)
    return (
        (np.cumsum(sizes) - sizes).astype(np.int32),
        nodes,
        np.concatenate([np.zeros((1, 2, 16), np.uint16), masks]),
    )
