"""Volumes that are chunked along any axes. The filters overlap their chunks, and labels are joined across."""

import functools
import inspect
import itertools
from collections.abc import Callable

import dask
import dask.array as da
import dask.graph_manipulation
import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.primitives import gather, scatter, true_positions
from xpcv.filters._taps import gaussian_taps
from xpcv.regions._label import join_sets
from xpcv.volume._axes import as_spacing
from xpcv.volume._median import as_window
from xpcv.volume._morphology import ball_reach

_PASSES = {"erode": 1, "dilate": 1, "opening": 2, "closing": 2}
Window = tuple[slice, ...]


def _halo(name: str, options: dict[str, Tree]) -> list[int]:
    if name == "median":
        return [side // 2 for side in as_window(options["size"])]
    spacing = as_spacing(options.get("spacing"))
    if name == "gaussian":
        return [len(gaussian_taps(options["sigma"] / step)) // 2 for step in spacing]
    return [_PASSES[name] * ball_reach(options["radius"], step) for step in spacing]


def _summarize(labels: Array, window: Window, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Of a chunk with a halo: each label's first voxel, and the voxels that others see, with their labels."""
    xp, starts = namespace(labels), [part.start for part in window]

    def in_whole(positions: Array) -> np.ndarray:
        local = np.unravel_index(to_numpy(positions), labels.shape)
        return np.ravel_multi_index([each + start for each, start in zip(local, starts, strict=True)], shape)

    flat, outer = xp.reshape(labels, (-1,)), labels > 0
    filled = true_positions(outer)
    first = scatter(
        like(np.full(int(xp.max(flat)), flat.shape[0]), flat), xp.take(flat, filled) - 1, filled, "min"
    )
    outer[2:-2, 2:-2, 2:-2] = False
    shared = true_positions(outer)
    return in_whole(first), in_whole(shared), to_numpy(xp.take(flat, shared)) - 1


def _number(summaries: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """For each chunk, the whole volume's label of each of its own, from 0."""
    bounds = np.cumsum([0, *(len(first) for first, _, _ in summaries)])
    first, voxels = (np.concatenate([each[part] for each in summaries]) for part in (0, 1))
    owners = np.concatenate([each[2] + start for each, start in zip(summaries, bounds, strict=False)])
    order, rank = np.argsort(voxels), np.argsort(np.argsort(first))
    same = np.flatnonzero(np.diff(voxels[order]) == 0)
    root = join_sets(len(first), rank[owners[order[same]]], rank[owners[order[same + 1]]])
    numbers = np.cumsum(root == np.arange(len(root)))[root][rank]
    return [np.concatenate([[0], each], dtype=np.int32) for each in np.split(numbers, bounds[1:-1])]


def _renumber(labels: Array, numbers: np.ndarray, inner: Window) -> Array:
    return gather(like(numbers, labels), labels[inner])


def _label(function: Callable[..., Array], v: da.Array, options: dict[str, Tree]) -> da.Array:
    if v.ndim > 3:
        return da.stack([_label(function, each, options) for each in v])
    edges = (np.cumsum([0, *sizes]).tolist() for sizes in v.chunks)
    boxes = list(itertools.product(*map(itertools.pairwise, edges)))
    windows = [tuple(slice(max(start - 1, 0), stop + 1) for start, stop in box) for box in boxes]
    # The second pass reads its input afresh, so that no chunk is held until the labels are known.
    grown = da.overlap.overlap(v, 1, "none")
    summaries = [
        dask.delayed(_summarize)(dask.delayed(function)(block, **options), window, v.shape)
        for block, window in zip(grown.to_delayed().flat, windows, strict=True)
    ]
    numbers, meta, blocks = dask.delayed(_number)(summaries), v._meta.astype(np.int32), []
    again = dask.graph_manipulation.bind(grown, numbers).to_delayed().flat
    for index, (block, box) in enumerate(zip(again, boxes, strict=True)):
        inner = tuple(slice(min(start, 1), min(start, 1) + stop - start) for start, stop in box)
        done = dask.delayed(_renumber)(dask.delayed(function)(block, **options), numbers[index], inner)
        blocks.append(da.from_delayed(done, [stop - start for start, stop in box], meta=meta))
    return da.block(np.fromiter(blocks, object, len(blocks)).reshape(v.numblocks).tolist())


def call_lazily(function: Callable[..., Array], args: Tree, options: dict[str, Tree]) -> da.Array:
    name, arguments = function.__name__, dict(inspect.signature(function).bind(*args, **options).arguments)
    v = arguments.pop(next(iter(arguments)))
    if name not in (*_PASSES, "gaussian", "median", "label"):
        raise ValueError(
            f"volume.{name} needs the volume whole, but this is a Dask array; call .compute() first"
        )
    example = function(np.zeros((1,) * v.ndim, v.dtype), **arguments)  # which checks the arguments
    if name == "label":
        return _label(function, v, arguments)
    halo = dict(zip(range(v.ndim - 3, v.ndim), _halo(name, arguments), strict=True))
    # A chunk mirrors at the volume's border as the whole would only if it is thicker than the halo.
    v = v.rechunk(
        {
            axis: da.overlap.ensure_minimum_chunksize(min(reach + 1, v.shape[axis]), v.chunks[axis])
            for axis, reach in halo.items()
        }
    )
    depth = {axis: reach if v.numblocks[axis] > 1 else 0 for axis, reach in halo.items()}
    return da.map_overlap(
        functools.partial(function, **arguments),
        v,
        depth=depth,
        boundary="none",
        meta=v._meta.astype(example.dtype),
    )
