"""Pictures to test on, and comparisons of whole results."""

import dataclasses
import functools

import numpy as np
import skimage.data
from scipy import ndimage


@functools.cache
def photo(name="astronaut", step=4):
    """One of scikit-image's bundled photos, shrunk by averaging blocks of `step` pixels."""
    image = getattr(skimage.data, name)()
    height, width = (side // step for side in image.shape[:2])
    blocks = image[: height * step, : width * step].reshape(height, step, width, step, *image.shape[2:])
    small = blocks.mean(axis=(1, 3)).round().astype(np.uint8)
    small.flags.writeable = False
    return small


def in_four_units(image):
    """A uint8 picture as itself, as 12 bits in uint16, and as floats in 0–1 and 0–255."""
    return [image, image.astype(np.uint16) * 16, image / 255, image.astype(np.float32)]


def share_within_a_pixel(edges, others):
    return (edges & ndimage.binary_dilation(others, np.ones((3, 3)))).sum() / edges.sum()


def assert_same(got, expected, *, tolerance=1e-5, mismatch=0.0):
    """Two host results are equal: integers exactly, floats within `tolerance` of their range.

    `mismatch` is the share of an array's elements that may differ, for results that rest on decisions.
    """
    if dataclasses.is_dataclass(expected):
        assert type(got) is type(expected)
        got, expected = ({f.name: getattr(x, f.name) for f in dataclasses.fields(x)} for x in (got, expected))
    if isinstance(expected, dict):
        assert list(got) == list(expected)
        got, expected = list(got.values()), list(expected.values())
    if isinstance(expected, list | tuple):
        for each, wanted in zip(got, expected, strict=True):
            assert_same(each, wanted, tolerance=tolerance, mismatch=mismatch)
        return
    if not isinstance(expected, np.ndarray | np.generic | float):
        assert got == expected
        return
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        differs = ~np.isclose(got, expected, rtol=0, atol=tolerance * scale + 1e-12, equal_nan=True)
    else:
        differs = got != expected
    assert differs.sum() <= np.ceil(mismatch * differs.size), (
        f"{differs.sum()} of {differs.size} differ: {got[differs][:5]} against {expected[differs][:5]}"
    )
