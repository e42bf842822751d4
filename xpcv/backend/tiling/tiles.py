"""One image in overlapping tiles, and passes over them.

Dask keeps a chunk for as long as some task still needs it, which for a job of several passes is the whole
image. So each pass reads its input afresh, once the pass before it is done.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import dask
import dask.array as da
import numpy as np
from dask.array.overlap import ensure_minimum_chunksize, overlap_internal

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import arrays_in, is_array
from xpcv.backend.tiling.calls import Call, empty_like, on_device_of, shaped_like
from xpcv.backend.tiling.passes import afresh


@dataclasses.dataclass
class Tile:
    """`arguments` hold a tile and its halo, from `origin`, (y, x). `core` is the tile within that."""

    function: Callable[..., Tree]
    arguments: dict[str, Tree]
    place: tuple[int, int]
    origin: tuple[int, int]
    core: tuple[slice, slice]

    @property
    def corner(self) -> tuple[int, int]:
        """Where the core begins in the image."""
        return self.origin[0] + self.core[0].start, self.origin[1] + self.core[1].start

    def run(self, **changes: Tree) -> Tree:
        return self.function(**self.arguments | changes)


@dataclasses.dataclass
class _Work:
    """What each task of a pass does. It is no tuple or partial, which Dask would take apart."""

    work: Callable[..., Tree]
    function: Callable[..., Tree]
    names: list[str]
    options: dict[str, Tree]
    starts: list[list[int]]
    halos: tuple[int, int]
    stores: dict[str, Tree]

    def __call__(self, place: np.ndarray, *values: Tree) -> np.ndarray:
        row, column = place.item()
        spans = [(starts[i], starts[i + 1]) for starts, i in zip(self.starts, (row, column), strict=True)]
        top, left = (max(0, start - halo) for (start, _), halo in zip(spans, self.halos, strict=True))
        core = slice(spans[0][0] - top, spans[0][1] - top), slice(spans[1][0] - left, spans[1][1] - left)
        arguments = self.options | dict(zip(self.names, values, strict=False))
        bottom, right = (stop + halo for (_, stop), halo in zip(spans, self.halos, strict=True))
        arguments |= {name: np.asarray(store[top:bottom, left:right]) for name, store in self.stores.items()}
        boxed = np.empty((1, 1), object)
        with np.errstate(all="ignore"), on_device_of(arguments):
            tile = Tile(self.function, arguments, (row, column), (top, left), core)
            boxed[0, 0] = self.work(tile, *values[len(self.names) :])
        return boxed


def _store_of(x: Array) -> Tree:
    """The file behind an array that is read straight from one, or None.

    A tile then reads its own halo. Taking it from the neighbouring chunks would keep rows of them in memory.
    """
    key = f"original-{x.name}"
    store = x.dask.layers[key].get(key) if key in x.dask.layers else None
    return store if getattr(store, "shape", None) == x.shape and not is_array(store) else None


class Tiles:
    """The images of a call, cut into their chunks with `halo` pixels around each."""

    def __init__(self, call: Call, halo: int | tuple[int, int]) -> None:
        halos = (halo, halo) if isinstance(halo, int) else halo
        self.call, self.shape = call, call.image.shape[:2]
        self.chunks = tuple(
            (side,) if reach >= side else ensure_minimum_chunksize(reach, sizes)
            for side, reach, sizes in zip(self.shape, halos, call.image.chunks, strict=False)
        )
        self.halos = tuple(reach * (len(sizes) > 1) for reach, sizes in zip(halos, self.chunks, strict=True))
        self.grid = tuple(map(len, self.chunks))

    def map(self, work: Callable[..., Tree], *earlier: Tree) -> Array:
        """A Dask array with one object for each tile: `work(tile, *earlier)`, where `earlier` are delayed."""
        stores = {name: store for name, x in self.call.images.items() if (store := _store_of(x)) is not None}
        alpha = [] if self.call.alpha is None else [self.call.alpha]
        earlier = (*alpha, *earlier)
        computed = {name: x for name, x in self.call.images.items() if name not in stores}
        images = list(computed.values())
        if images and (waited_for := [each for each in earlier if dask.is_dask_collection(each)]):
            images = afresh(images, waited_for)
        operands: list[Tree] = []
        for x in images:
            x = x.rechunk((*self.chunks, *x.chunks[2:]))
            operands += [
                overlap_internal(x, dict(enumerate(self.halos))) if any(self.halos) else x,
                "yxc"[: x.ndim],
            ]
        for value in self.call.per_image.values():
            operands += [value, ""]
        for value in earlier:
            operands += [value, None]
        places = np.empty(self.grid, object)
        for place in np.ndindex(self.grid):
            places[place] = place
        starts = [list(itertools.accumulate(sizes, initial=0)) for sizes in self.chunks]
        names = [*computed, *self.call.per_image, *["has_alpha"] * len(alpha)]
        task = _Work(work, self.call.function, names, self.call.options, starts, self.halos, stores)  # type: ignore[arg-type]
        ones = {axis: (1,) * size for axis, size in zip("yx", self.grid, strict=True)}
        meta = np.empty((0, 0), object)
        return da.blockwise(
            task, "yx", da.from_array(places, 1, name=False), "yx", *operands,
            meta=meta, adjust_chunks=ones, align_arrays=False, concatenate=True, token="xpcv-tile",
        )  # fmt: skip

    def assemble(self, results: Tree, example: Tree) -> Tree:
        """The results for the tiles' cores, as whole Dask arrays in the form of `example`."""

        def make(position: int, array: Array) -> Tree:
            pick = functools.partial(unbox, position=position)
            if array.ndim < 2:
                return da.from_delayed(
                    dask.delayed(pick)(results.to_delayed()[0, 0]), array.shape, meta=empty_like(array)
                )
            chunks = (*self.chunks, *((size,) for size in array.shape[2:]))
            return results.map_blocks(
                pick, chunks=chunks, new_axis=list(range(2, array.ndim)), meta=empty_like(array)
            )

        return shaped_like(example, make)


def unbox(boxed: np.ndarray, position: int) -> Array:
    return arrays_in(boxed.item())[position]


def _merge(merge: Callable[..., Tree], boxes: list[list[np.ndarray]], *extra: Tree) -> Tree:
    rows = [[boxed.item() for boxed in row] for row in boxes]
    with on_device_of(rows):
        return merge(rows, *extra)


def collect(results: Tree, merge: Callable[..., Tree], *extra: Tree) -> Tree:
    """Delayed `merge(rows of the tiles' results, *extra)`."""
    return dask.delayed(_merge)(merge, results.to_delayed(optimize_graph=False).tolist(), *extra)


def _fold(fold: Callable[[list[Tree]], Tree], *boxes: np.ndarray) -> np.ndarray:
    boxed = np.empty((1, 1), object)
    parts = [each.item() for each in boxes]
    with on_device_of(parts):
        boxed[0, 0] = fold(parts)
    return boxed


def reduce(results: Tree, fold: Callable[[list[Tree]], Tree]) -> Tree:
    """Delayed `fold` of all the tiles' results, a few at a time, for results too large to collect."""
    level = list(results.to_delayed(optimize_graph=False).ravel())
    while len(level) > 1:
        level = [dask.delayed(_fold)(fold, *level[i : i + 4]) for i in range(0, len(level), 4)]
    return level[0].item()
