"""Drawing HOG features."""

import numpy as np

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import as_array, device, like, namespace
from xpcv.backend.checks import image_shape, integer
from xpcv.backend.constants import cached_on_device
from xpcv.backend.dtypes import cast
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks


@cached_on_device
def _rays(reference: Array, bins: int, size: int, signed: bool) -> Array:
    """(size, size, bins): for each bin, a line through a cell's middle, along the edges that it counts."""
    y, x = (np.mgrid[:size, :size] - (size - 1) / 2)[..., None]
    angles = (np.arange(bins) + 0.5) / bins * (2 * np.pi if signed else np.pi)
    across = np.abs(x * np.cos(angles) + y * np.sin(angles))
    return like(np.clip(1 - across, 0, 1) * np.clip(size / 2 - np.hypot(x, y), 0, 1), reference, "float32")


@public
def hog(features: ArrayLike, *, block: int = 2, size: int = 16, signed: bool = False) -> Array:
    """Draw HOG features as a star for each cell, whose rays lie along the edges.

    Parameters
    ----------
    features : array, shape (rows, columns, block² × bins)
        The result of `features.hog`.
    block, signed : int, bool
        The options that the features were made with.
    size : int
        The side of a star, in pixels.

    Returns
    -------
    drawn : uint8 array, shape (H, W, 3)
        Grey stars on black.

    Examples
    --------
    >>> import numpy
    >>> hog(numpy.ones((15, 7, 36))).shape
    (256, 128, 3)
    """
    values = as_array(features, "features")
    xp = namespace(values)
    block = integer(block, "block", least=1)
    size = integer(size, "size", least=3, most=256)
    if values.ndim != 3 or 0 in values.shape or values.shape[2] % block**2:
        raise ValueError(f"features must have shape (rows, columns, {block}² × bins), got {values.shape}")
    rows, columns, bins = values.shape[0], values.shape[1], values.shape[2] // block**2
    height, width = image_shape((size * (rows + block - 1), size * (columns + block - 1)), "the image")
    values = xp.reshape(xp.astype(values, xp.float32), (rows, columns, block * block, bins))
    values = xp.where(xp.isfinite(values), xp.maximum(values, 0.0), 0.0)
    cells = xp.zeros((height // size, width // size, bins), dtype=xp.float32, device=device(values))
    for index in range(block * block):
        top, left = divmod(index, block)
        window = slice(top, top + rows), slice(left, left + columns), ...
        cells[window] = xp.maximum(cells[window], values[:, :, index, :])

    strength = (
        cells / xp.maximum(xp.max(xp.max(cells, axis=2)), 1e-20)
    ) ** 2  # squared, so that leading edges stand out
    rays = _rays(values, bins, size, bool(signed))
    stars = [
        xp.max(strength[part, None, :, None, :] * rays[:, None, :, :], axis=4)
        for part in chunks(cells.shape[0], size * width * bins)
    ]
    gray = cast(400 * xp.reshape(xp.concat(stars), (height, width, 1)), xp.uint8)
    return xp.asarray(xp.broadcast_to(gray, (height, width, 3)), copy=True)
