"""Seam carving (Avidan and Shamir 2007; forward energy is by Rubinstein, Shamir and Avidan 2008)."""

from typing import Any, NamedTuple

from xpcv._typing import Array, ChannelAxis
from xpcv.backend.arrays import as_array, is_array, like, namespace
from xpcv.backend.checks import choice, image_shape, number
from xpcv.backend.dtypes import cast, working_dtype
from xpcv.backend.entry import public
from xpcv.backend.images import Layout, as_mask, as_stack
from xpcv.color._gray import has_alpha
from xpcv.retarget._seams import brightness, find_seams, insert_seams, remove_seams
from xpcv.transform import resize


class _Sheet(NamedTuple):
    """A (B, H, W, C) image, and the (B, H, W) maps, if any, that are carved along with it."""

    image: Array
    energy: Array | None
    protect: Array | None
    remove: Array | None

    def transposed(self) -> "_Sheet":
        return _Sheet(*(None if each is None else namespace(each).moveaxis(each, 1, 2) for each in self))

    def single(self, index: int) -> "_Sheet":
        return _Sheet(*(None if each is None else each[index : index + 1, ...] for each in self))


def _read(
    image: Any, energy: Any, protect: Any, remove: Any, channel_axis: ChannelAxis
) -> tuple[_Sheet, str, Layout]:
    stack, layout = as_stack(image, channel_axis)
    masks = [
        None if m is None else as_mask(m, stack, layout, name)
        for name, m in (("protect", protect), ("remove", remove))
    ]
    if isinstance(energy, str):
        return _Sheet(stack, None, *masks), choice(energy, "energy", ("forward", "backward")), layout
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
        _Sheet(stack, xp.broadcast_to(xp.reshape(costs, (-1, *size)), stack.shape[:3]), *masks),
        "map",
        layout,
    )


def _pixels_left(sheet: _Sheet, energy: str, count: int) -> Array:
    """What is left after `count` seams. Protection outweighs removal, which outweighs any energy."""
    xp, height = namespace(sheet.image), sheet.image.shape[1]
    plane, bias = brightness(sheet.image) if sheet.energy is None else sheet.energy, None
    if sheet.protect is not None or sheet.remove is not None:
        plane = xp.astype(plane, xp.float64)
        spread = xp.max(plane, axis=(1, 2), keepdims=True) - xp.min(plane, axis=(1, 2), keepdims=True)
        largest = xp.maximum(spread, 1e-6 * xp.abs(plane[:, :1, :1]) + 1e-30)
        weight, bias = 2.0 ** xp.ceil(xp.log2(4 * height * largest)), xp.zeros_like(plane)
        if sheet.remove is not None:
            bias, weight = xp.where(sheet.remove, -weight, bias), weight * (height + 1)
        if sheet.protect is not None:
            bias = xp.where(sheet.protect, weight, bias)
    return find_seams(plane, energy, count, bias, None, 0.0)[1]


def _to_width(sheet: _Sheet, energy: str, width: int) -> _Sheet:
    xp = namespace(sheet.image)
    if sheet.image.shape[2] > width:
        return _Sheet(*remove_seams(list(sheet), _pixels_left(sheet, energy, sheet.image.shape[2] - width)))
    while (current := sheet.image.shape[2]) < width:
        # Doubling every seam would merely stretch the image, so it grows by half of its free part at a time.
        guarded = 0 if sheet.protect is None else _widest(sheet.protect)
        count = min(width - current, max(1, (current - guarded) // 2))
        nothing = xp.zeros_like(sheet.image[..., 0], dtype=xp.bool)
        sheet = _Sheet(
            *insert_seams(list(sheet), _pixels_left(sheet, energy, count) if current > 1 else nothing)
        )
    return sheet


def _to_shape(sheet: _Sheet, energy: str, shape: tuple[int, ...]) -> Array:
    xp, count = namespace(sheet.image), sheet.image.shape[0]
    if count > 1 and sheet.protect is not None:  # each image's mask sets the steps that it grows by
        return xp.concat([_to_shape(sheet.single(index), energy, shape) for index in range(count)])
    if tuple(sheet.image.shape[1:3]) == tuple(shape):
        return xp.asarray(sheet.image, copy=True)
    return _to_width(_to_width(sheet, energy, shape[1]).transposed(), energy, shape[0]).transposed().image


@public
def carve(
    image: Any,
    shape: Any,
    *,
    energy: Any = "forward",
    protect: Any = None,
    remove: Any = None,
    channel_axis: ChannelAxis = "auto",
) -> Array:
    """Resize to `shape`, (H, W), by removing or doubling the seams that show least: first across, then down.

    Each seam is the cheapest there is, so removing n gives what n single removals give.

    Parameters
    ----------
    energy
        "forward" pays for the edges that a removal makes, and "backward" for the gradient that it takes away,
        both in luminance. An (H, W) map gives each pixel's cost, and is carved along with the image.
    protect, remove
        Masks of pixels that seams avoid for as long as they can, and that they take first when shrinking.

    >>> import numpy
    >>> carve(numpy.array([[9, 1, 1, 1, 1, 5]] * 2), (2, 4)).tolist()
    [[9, 1, 1, 5], [9, 1, 1, 5]]
    """
    sheet, kind, layout = _read(image, energy, protect, remove, channel_axis)
    (height, width), (_, rows, columns, _) = image_shape(shape), sheet.image.shape
    if remove is not None and height >= rows and width >= columns:
        raise ValueError("remove needs a smaller shape; remove_object keeps the shape")
    if height < rows and width > columns:  # shrink first, or growth would double what is to be removed
        sheet = _to_width(sheet.transposed(), kind, height).transposed()
    elif width < columns and height > rows:
        sheet = _to_width(sheet, kind, width)
    if height > rows or width > columns:
        sheet = sheet._replace(remove=None)
    return layout.restore(_to_shape(sheet, kind, (height, width)), layout.dtype)


def _widest(mask: Array) -> int:
    xp = namespace(mask)
    return int(xp.max(xp.count_nonzero(mask, axis=2)))


def _carve_out(sheet: _Sheet, energy: str) -> _Sheet | None:
    """The sheet, narrowed until nothing is left to remove, or None if vertical seams cannot do that."""
    xp = namespace(sheet.image)
    while count := _widest(sheet.remove):
        if count >= sheet.image.shape[2]:
            return None
        before = [int(xp.count_nonzero(each)) for each in (sheet.protect, sheet.remove) if each is not None]
        sheet = _to_width(sheet, energy, sheet.image.shape[2] - count)
        *guarded, marked = (
            int(xp.count_nonzero(each)) for each in (sheet.protect, sheet.remove) if each is not None
        )
        if guarded != before[:-1] or marked == before[-1]:
            return None
    return sheet


def _without_object(sheet: _Sheet, energy: str) -> Array:
    """Seams run whichever way takes the smaller share of the image, or else the other way."""
    (height, width), turned = sheet.image.shape[1:3], sheet.transposed()
    upright = _widest(sheet.remove) / width <= _widest(turned.remove) / height
    for vertical in (upright, not upright):
        if (carved := _carve_out(sheet if vertical else turned, energy)) is not None:
            carved = carved._replace(remove=None)
            return _to_shape(carved if vertical else carved.transposed(), energy, (height, width))
    raise ValueError("mask must leave room for seams: it spans the image both ways, or protect shuts it in")


@public
def remove_object(
    image: Any, mask: Any, *, energy: Any = "forward", protect: Any = None, channel_axis: ChannelAxis = "auto"
) -> Array:
    """Carve out every pixel of `mask`, and then grow back to the image's shape. The options are `carve`'s.

    >>> import numpy
    >>> image = numpy.array([[1, 1, 9, 1, 1]] * 2)
    >>> remove_object(image, image == 9).tolist()
    [[1, 1, 1, 1, 1], [1, 1, 1, 1, 1]]
    """
    sheet, kind, layout = _read(image, energy, protect, None, channel_axis)
    marked = as_mask(mask, sheet.image, layout)
    xp = namespace(sheet.image)
    sheet = sheet._replace(remove=marked, protect=None if sheet.protect is None else sheet.protect & ~marked)
    results = [_without_object(sheet.single(index), kind) for index in range(sheet.image.shape[0])]
    return layout.restore(xp.concat(results), layout.dtype)


def _enlarged(stack: Array, shape: list[int]) -> Array:
    """Colours are weighted by their alpha, so that none which a transparent pixel hides comes to show."""
    if not has_alpha(stack):
        return resize(stack, shape, order=3, channel_axis=-1)
    xp, values = namespace(stack), cast(stack, working_dtype(stack))
    colors, alpha = values[..., :-1], values[..., -1:]
    weighted = xp.concat([xp.where(alpha > 0, colors * alpha, 0.0), alpha], axis=3)
    larger = resize(weighted, shape, order=3, channel_axis=-1)
    colors, alpha = larger[..., :-1], xp.maximum(larger[..., -1:], 0.0)
    # Cubic weights can nearly cancel, and dividing by what is left would give wild colours.
    faintest = xp.max(alpha, axis=(1, 2), keepdims=True) / 1024 + 1e-30
    return cast(xp.concat([colors / xp.maximum(alpha, faintest), alpha], axis=3), stack.dtype)


@public
def amplify(
    image: Any, factor: float, *, energy: str = "forward", channel_axis: ChannelAxis = "auto"
) -> Array:
    """Make the content larger within the same frame: enlarge by `factor`, from 1 to 4, and carve back.

    >>> import numpy
    >>> image = numpy.pad(numpy.full((4, 4), 9), 8)
    >>> int((amplify(image, 1.5) > 4).sum()) > 16
    True
    """
    stack, layout = as_stack(image, channel_axis)
    factor = number(factor, "factor", least=1, most=4)
    kind = choice(energy, "energy", ("forward", "backward"))
    larger = _enlarged(stack, [round(side * factor) for side in stack.shape[1:3]])
    return layout.restore(_to_shape(_Sheet(larger, None, None, None), kind, stack.shape[1:3]), layout.dtype)
