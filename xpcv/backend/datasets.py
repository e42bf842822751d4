"""Arguments that list many images, of any sizes, or something for each of them."""

from collections.abc import Sequence

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Tree
from xpcv.backend.arrays import as_array, is_array, namespace
from xpcv.backend.images import as_stack


def as_list(given: Tree, name: str, count: int | None = None) -> Sequence[Tree]:
    """One entry for each of `count` images. An array gives its planes, and a lazy sequence stays lazy."""
    if is_array(given) and given.ndim > 2:
        given = as_array(given, name)
        given = namespace(given).unstack(given)
    numbers = is_array(given) and getattr(given.dtype, "kind", "") != "O"
    if numbers or isinstance(given, str | bytes | dict) or not hasattr(given, "__len__"):
        raise TypeError(f"{name} must be a list with one entry for each image, got {type(given).__name__}")
    if count is not None and len(given) != count:
        raise ValueError(f"{name} must have one entry for each of {count} images, got {len(given)}")
    return given


def as_images(images: Tree, name: str = "images") -> Sequence[ArrayLike]:
    """`as_list` for one image or more. It does not take a single image for a list of its rows."""
    if is_array(images) and (images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)):
        raise ValueError(f"{name} must be a list of images, got one array of shape {images.shape}")
    images = as_list(images, name)
    if len(images) == 0:
        raise ValueError(f"{name} must be a list of at least one image, got none")
    return images


def one_image(image: ArrayLike, channel_axis: ChannelAxis, has_alpha: HasAlpha, name: str) -> Array:
    """A caller's single image as (H, W, C)."""
    stack, layout = as_stack(image, channel_axis, has_alpha, name)
    if layout.batch:
        raise ValueError(f"{name} must be one image, got a batch of shape {layout.batch}")
    return stack[0, ...]
