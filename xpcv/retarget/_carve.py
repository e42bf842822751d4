"""Seam carving (Avidan and Shamir 2007; forward energy is by Rubinstein, Shamir and Avidan 2008)."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Shape
from xpcv.backend.arrays import as_array, is_array, like, namespace, to_numpy
from xpcv.backend.checks import choice, image_shape, number
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_mask, as_stack
from xpcv.retarget._seams import brightness, change_width, find_seams, mark_opaque
from xpcv.transform import resize

Energy: TypeAlias = Literal["forward", "backward"]


class _Layers(NamedTuple):
    """A (B, H, W, C) image, and the (B, H, W) maps, if any, that are carved along with it."""

    image: Array
    energy: Array | None
    protect: Array | None
    remove: Array | None
    marked: bool

    @classmethod
    def of(cls, stack: Array, has_alpha: HasAlpha, *maps: Array | None) -> "_Layers":
        energy, protect, remove = maps or (None, None, None)
        image = mark_opaque(stack, has_alpha)
        return cls(image, energy, protect, remove, image is not stack)

    def picture(self) -> Array:
        return self.image[..., :-1] if self.marked else self.image

    def _with(self, image: Array, change: Callable[[Array], Array]) -> "_Layers":
        energy, protect, remove = (None if each is None else change(each) for each in self[1:4])
        return _Layers(image, energy, protect, remove, self.marked)

    def transposed(self) -> "_Layers":
        xp = namespace(self.image)
        return self._with(xp.moveaxis(self.image, 1, 2), lambda plane: xp.moveaxis(plane, 1, 2))

    def single(self, index: int) -> "_Layers":
        return self._with(self.image[index : index + 1, ...], lambda plane: plane[index : index + 1, ...])

    def carved(self, left: Array, width: int) -> "_Layers":
        image = change_width(self.image, left, width, marked=self.marked)
        return self._with(
            image, lambda plane: change_width(plane[..., None], left, width, blend=False)[..., 0]
        )


def _read(
    image: ArrayLike,
    energy: Energy | ArrayLike,
    protect: ArrayLike | None,
    remove: ArrayLike | None,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
) -> tuple[_Layers, str, Layout]:
    stack, layout = as_stack(image, channel_axis, has_alpha)
    masks = (
        None if protect is None else as_mask(protect, stack, layout, "protect"),
        None if remove is None else as_mask(remove, stack, layout, "remove"),
    )
    if isinstance(energy, str):
        return (
            _Layers.of(stack, has_alpha, None, *masks),
            choice(energy, "energy", ("forward", "backward")),
            layout,
        )
    costs = as_array(energy, "energy") if is_array(energy) else like(as_array(energy, "energy"), stack)
    xp, size = namespace(stack, costs), stack.shape[1:3]
    if costs.shape not in (size, (*layout.batch, *size)):
        raise ValueError(
            f"energy must be 'forward', 'backward' or a map of shape {size}, got shape {costs.shape}"
        )
    costs = cast(costs, working_dtype(costs))
    if not xp.all(xp.abs(costs) < 1e30):
        raise ValueError("energy must be finite; use protect= and remove= for pixels that must stay or go")
    return (
        _Layers.of(
            stack, has_alpha, xp.broadcast_to(xp.reshape(costs, (-1, *size)), stack.shape[:3]), *masks
        ),
        "map",
        layout,
    )


def _pixels_left(layers: _Layers, energy: str, count: int) -> Array:
    """What is left after `count` seams. Protection outweighs removal, which outweighs any energy."""
    xp, height = namespace(layers.image), layers.image.shape[1]
    plane, bias = brightness(layers.image, layers.marked) if layers.energy is None else layers.energy, None
    if layers.protect is not None or layers.remove is not None:
        plane = xp.astype(plane, xp.float64)
        low, high = to_numpy((xp.min(plane), xp.max(plane)))
        # A power of two beyond the cost of any seam, which adds to the costs without rounding them.
        weight = 2.0 ** math.ceil(math.log2(4 * height * max(high - low, 1e-6 * abs(high) + 1e-30)))
        if layers.remove is not None:
            bias, weight = xp.astype(layers.remove, xp.float64) * -weight, weight * (height + 1)
        if layers.protect is not None:
            bias = xp.where(layers.protect, weight, xp.zeros_like(plane) if bias is None else bias)
    return find_seams(plane, energy, count, bias, None, 0.0)[1]


def _to_width(layers: _Layers, energy: str, width: int) -> _Layers:
    xp = namespace(layers.image)
    if layers.image.shape[2] > width:
        return layers.carved(_pixels_left(layers, energy, layers.image.shape[2] - width), width)
    while (current := layers.image.shape[2]) < width:
        # Doubling every seam would merely stretch the image, so it grows by half of its free part at a time.
        protected = 0 if layers.protect is None else _row_counts(layers.protect).max()
        count = min(width - current, max(1, (current - int(protected)) // 2))
        left = (
            _pixels_left(layers, energy, count)
            if current > 1
            else xp.zeros_like(layers.image[..., 0], dtype=xp.bool)
        )
        layers = layers.carved(left, current + count)
    return layers


def _to_shape(layers: _Layers, energy: str, shape: tuple[int, ...]) -> Array:
    xp, count = namespace(layers.image), layers.image.shape[0]
    if count > 1 and layers.protect is not None:  # each image's mask sets the steps that it grows by
        return xp.concat([_to_shape(layers.single(index), energy, shape) for index in range(count)])
    if tuple(layers.image.shape[1:3]) == tuple(shape):
        return xp.asarray(layers.picture(), copy=True)
    return (
        _to_width(_to_width(layers, energy, shape[1]).transposed(), energy, shape[0]).transposed().picture()
    )


@public
def carve(
    image: ArrayLike,
    shape: Shape,
    *,
    energy: Energy | ArrayLike = "forward",
    protect: ArrayLike | None = None,
    remove: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Resize an image by removing or doubling the seams that show least: first across, then down.

    Each seam is the cheapest there is, so removing n gives what n single removals give.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    shape : (int, int)
        The height and width to reach.
    energy : {"forward", "backward"} or array of shape (H, W)
        "forward" pays for the edges that a removal makes, and "backward" for the gradient that it takes away,
        both in luminance. An (H, W) map gives each pixel's cost, and is carved along with the image.
    protect, remove : bool array, shape (H, W), optional
        Masks of pixels that seams avoid for as long as they can, and that they take first when shrinking.

    Returns
    -------
    carved : array
        Of `shape`, with the channels and dtype of `image`.

    Examples
    --------
    >>> import numpy
    >>> carve(numpy.array([[9, 1, 1, 1, 1, 5]] * 2), (2, 4)).tolist()
    [[9, 1, 1, 5], [9, 1, 1, 5]]
    """
    layers, kind, layout = _read(image, energy, protect, remove, channel_axis, has_alpha)
    (height, width), (_, rows, columns, _) = image_shape(shape), layers.image.shape
    if remove is not None and height >= rows and width >= columns:
        raise ValueError("remove needs a smaller shape; remove_object keeps the shape")
    if height < rows and width > columns:  # shrink first, or growth would double what is to be removed
        layers = _to_width(layers.transposed(), kind, height).transposed()
    elif width < columns and height > rows:
        layers = _to_width(layers, kind, width)
    if height > rows or width > columns:
        layers = layers._replace(remove=None)
    return layout.restore(_to_shape(layers, kind, (height, width)), layout.dtype)


def _row_counts(mask: Array | None) -> Array:
    """How many pixels of each row are set, on the host."""
    return as_array([0], "counts") if mask is None else to_numpy(namespace(mask).count_nonzero(mask, axis=2))


def _carve_out(layers: _Layers, energy: str, marked: Array) -> _Layers | None:
    """Narrow until nothing is left to remove, or give None if vertical seams cannot do that."""
    protected = _row_counts(layers.protect).sum()
    while count := int(marked.max()):
        if count >= layers.image.shape[2]:
            return None
        layers = _to_width(layers, energy, layers.image.shape[2] - count)
        before, marked = marked.sum(), _row_counts(layers.remove)
        if _row_counts(layers.protect).sum() != protected or marked.sum() == before:
            return None
    return layers


def _without_object(layers: _Layers, energy: str) -> Array:
    """Seams run whichever way takes the smaller fraction of the image, or else the other way."""
    (height, width), views = layers.image.shape[1:3], {True: layers, False: layers.transposed()}
    marked = {vertical: _row_counts(view.remove) for vertical, view in views.items()}
    upright = bool(marked[True].max() / width <= marked[False].max() / height)
    for vertical in (upright, not upright):
        if (carved := _carve_out(views[vertical], energy, marked[vertical])) is not None:
            carved = carved._replace(remove=None)
            return _to_shape(carved if vertical else carved.transposed(), energy, (height, width))
    raise ValueError("mask must leave room for seams: it spans the image both ways, or protect shuts it in")


@public
def remove_object(
    image: ArrayLike,
    mask: ArrayLike,
    *,
    energy: Energy | ArrayLike = "forward",
    protect: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Carve an object out of an image, and then grow the image back to its shape.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    mask : bool array, shape (H, W)
        The pixels to remove.
    energy : {"forward", "backward"} or array of shape (H, W)
        As for `carve`.
    protect : bool array, shape (H, W), optional
        Pixels that no seam may take.

    Returns
    -------
    carved : array
        Of the same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> image = numpy.array([[1, 1, 9, 1, 1]] * 2)
    >>> remove_object(image, image == 9).tolist()
    [[1, 1, 1, 1, 1], [1, 1, 1, 1, 1]]
    """
    layers, kind, layout = _read(image, energy, protect, None, channel_axis, has_alpha)
    marked = as_mask(mask, layers.image, layout)
    xp = namespace(layers.image)
    layers = layers._replace(
        remove=marked, protect=None if layers.protect is None else layers.protect & ~marked
    )
    results = [_without_object(layers.single(index), kind) for index in range(layers.image.shape[0])]
    return layout.restore(xp.concat(results) if len(results) > 1 else results[0], layout.dtype)


@public
def amplify(
    image: ArrayLike,
    factor: float,
    *,
    energy: Energy = "forward",
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Make the content larger within the same frame, by enlarging the image and carving it back.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        One image, or a batch.
    factor : float
        The enlargement, from 1 to 4.
    energy : {"forward", "backward"}
        As for `carve`.

    Returns
    -------
    amplified : array
        Of the same shape and dtype as `image`.

    Examples
    --------
    >>> import numpy
    >>> image = numpy.pad(numpy.full((4, 4), 9), 8)
    >>> int((amplify(image, 1.5) > 4).sum()) > 16
    True
    """
    stack, layout = as_stack(image, channel_axis, has_alpha)
    factor = number(factor, "factor", least=1, most=4)
    kind = choice(energy, "energy", ("forward", "backward"))
    shape = [round(side * factor) for side in stack.shape[1:3]]
    larger = _Layers.of(resize(stack, shape, order=3, channel_axis=-1, has_alpha=has_alpha), has_alpha)
    return layout.restore(_to_shape(larger, kind, stack.shape[1:3]), layout.dtype)
