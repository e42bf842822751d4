"""A call with Dask arrays among its arguments, which can be repeated on pieces of them."""

import contextlib
import dataclasses
import inspect
from collections.abc import Callable
from typing import Self, TypeAlias

import dask
import dask.array as da
import numpy as np

from xpcv._typing import Array, Tree
from xpcv.backend.arrays import arrays_in, is_array, is_cupy, is_dask, like, map_arrays, on_device
from xpcv.backend.images import find_channel_axis

PROBE_SIZE = (32, 32)
# Arguments that are never images, whatever their shape.
_SMALL = ("kernel", "template", "fill", "color")


@dataclasses.dataclass
class Call:
    """`images` are the arguments with a value for each pixel, as Dask arrays with any channels last.

    `per_image` are the arguments with a value for each image of a batch, and `options` all the rest.
    """

    function: Callable[..., Tree]
    images: dict[str, Tree]
    per_image: dict[str, Tree]
    options: dict[str, Tree]
    batch: tuple[int, ...]
    # Where the caller had the channels, counted from the end.
    channel_axis: int | None
    # The delayed `has_alpha` of the whole image, which its tiles cannot tell by themselves.
    alpha: Tree = None

    @classmethod
    def of(cls, function: Callable[..., Tree], args: Tree, options: dict[str, Tree]) -> Self:
        bound = inspect.signature(function).bind(*args, **options)
        bound.apply_defaults()
        # The axes are read from the argument that `channel_axis` describes, or else from the first array.
        arguments = dict(sorted(bound.arguments.items(), key=lambda item: item[0] != "image"))
        name, image = next((item for item in arguments.items() if is_array(item[1])), ("", None))
        if image is None or image.ndim < 2 or not any(is_dask(value) for value in arguments.values()):
            raise TypeError(f"{function.__qualname__} must have its arrays in memory; call .compute() first")
        if np.isnan(image.shape).any():
            raise ValueError(f"{name} must have known chunk sizes; call .compute_chunk_sizes() first")
        guess = "auto" if image.ndim > 2 and image.shape[-1] <= 4 else None
        axis = find_channel_axis(image.shape, arguments.get("channel_axis", guess), name)
        if axis is not None:
            arguments[name] = image = np.moveaxis(image, axis, -1)
        if "channel_axis" in arguments:
            arguments["channel_axis"] = None if axis is None else -1
        shape = image.shape if axis is None else image.shape[:-1]
        guide = next(value for value in (image, *arguments.values()) if is_dask(value))
        chunks = (
            guide.chunks[: len(shape)] if guide.shape[: len(shape)] == shape else tuple((n,) for n in shape)
        )

        images, per_image = {}, {}
        for key, value in arguments.items():
            if not is_array(value) or key in _SMALL:
                continue
            if value.shape == shape[-2:]:
                value = da.broadcast_to(da.asarray(value), shape)
            if value.shape[: len(shape)] == shape:
                images[key] = da.asarray(value).rechunk((*chunks, *[-1] * (value.ndim - len(shape))))
            elif value.shape == shape[:-2] and (is_dask(value) or value.ndim):
                per_image[key] = da.asarray(value).rechunk(chunks[:-2])
        rest = {key: value for key, value in arguments.items() if key not in images and key not in per_image}
        for key in (key for key, value in rest.items() if is_dask(value)):
            raise ValueError(
                f"{key} must have the image's shape {shape}, or be in memory; got {rest[key].shape}"
            )
        return cls(function, images, per_image, rest, shape[:-2], None if axis is None else axis - image.ndim)

    @property
    def name(self) -> str:
        """Such as "edges.canny"."""
        return f"{self.function.__module__.split('.')[1]}.{self.function.__qualname__}"

    @property
    def image(self) -> Array:
        return next(iter(self.images.values()))

    def item(self, index: int) -> "Call":
        images, per_image = (
            {key: x[index] for key, x in part.items()} for part in (self.images, self.per_image)
        )
        return dataclasses.replace(self, images=images, per_image=per_image, batch=self.batch[1:])

    def probe(self, batch: tuple[int, ...] = (), size: tuple[int, ...] | None = None) -> Tree:
        """The result on small noise, which checks the options and shows the form with nothing loaded."""
        rng, depth = np.random.default_rng(0), len(self.batch)

        def noise(x: Array) -> Array:
            values = rng.random(
                (*batch, *(size or x.shape[depth : depth + 2]), *x.shape[depth + 2 :]), np.float32
            )
            return like(values * (values > 0.5) if x.dtype.kind == "f" else values > 0.5, x._meta, x.dtype)

        levels = {key: like(np.ones(batch), x._meta) for key, x in self.per_image.items()}
        return self.function(**{key: noise(x) for key, x in self.images.items()}, **levels, **self.options)

    def restore(self, result: Tree) -> Tree:
        """Put the channels of images back where the caller had them."""
        if self.channel_axis in (None, -1) or self.name == "color.histogram":
            return result

        def move(x: Array) -> Tree:
            return da.moveaxis(x, -1, self.channel_axis) if x.ndim == self.image.ndim else x

        return map_arrays(move, result)


# How one image is processed in tiles. It returns what the function does, as Dask arrays.
Rule: TypeAlias = Callable[[Call], Tree]


def on_device_of(values: Tree) -> contextlib.AbstractContextManager[object]:
    """A task may run on any thread, whose current device need not be that of its arrays."""
    return next(map(on_device, filter(is_cupy, arrays_in(values))), contextlib.nullcontext())


def _run_on_device(function: Callable[..., Tree], *args: Tree) -> Tree:
    with np.errstate(all="ignore"), on_device_of(args):
        return function(*args)


def task(function: Callable[..., Tree], *args: Tree) -> Tree:
    """`function(*args)`, delayed, and run as a public function is."""
    return dask.delayed(_run_on_device)(function, *args)


def leaf(result: Tree, position: int) -> Array:
    return arrays_in(result)[position]


def empty_like(array: Array, ndim: int | None = None) -> Array:
    """What Dask calls a meta: the type of an array's chunks."""
    return like(np.empty((0,) * (array.ndim if ndim is None else ndim)), array, array.dtype)


def shaped_like(example: Tree, make: Callable[[int, Array], Tree]) -> Tree:
    """`example` with `make(position, array)` in place of each of its arrays."""
    positions = iter(range(len(arrays_in(example))))
    return map_arrays(lambda array: make(next(positions), array), example)


def lazy_result(delayed: Tree, example: Tree, *, ragged: bool) -> Tree:
    """A delayed result as Dask arrays in the form of `example`. `ragged` ones have unknown lengths."""

    def make(position: int, array: Array) -> Tree:
        shape = (np.nan, *array.shape[1:]) if ragged and array.ndim else array.shape
        return da.from_delayed(dask.delayed(leaf)(delayed, position), shape, meta=empty_like(array))

    return shaped_like(example, make)
