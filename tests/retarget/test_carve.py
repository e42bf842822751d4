import itertools

import numpy as np
import pytest

from tests.shared.support import photo
from xpcv import retarget


def all_seams(height, width):
    for first, *turns in itertools.product(range(width), *[(-1, 0, 1)] * (height - 1)):
        columns = np.cumsum([first, *turns])
        if columns.min() >= 0 and columns.max() < width:
            yield columns


def without(image, seam):
    return np.stack([np.delete(row, column, axis=0) for row, column in zip(image, seam, strict=True)])


def cost(image, seam, energy):
    padded, rows = np.pad(image, 1, "edge"), np.arange(len(image))
    across = np.abs(padded[1:-1, 2:] - padded[1:-1, :-2])
    if isinstance(energy, np.ndarray):
        return energy[rows, seam].sum()
    if energy == "backward":
        return (across + np.abs(padded[2:, 1:-1] - padded[:-2, 1:-1]))[rows, seam].sum()
    # Forward: the differences between pixels that were not neighbours before.
    columns = without(np.indices(image.shape)[1], seam)
    return (
        across[rows, seam].sum()
        + np.abs(np.diff(without(image, seam), axis=0))[np.diff(columns, axis=0) != 0].sum()
    )


@pytest.mark.parametrize("energy", ["forward", "backward", "map"])
def test_seams_are_the_best_of_all(xp, energy):
    for image, costs in np.random.default_rng(0).random((3, 2, 5, 6)):
        used = costs if energy == "map" else energy
        best = min(all_seams(5, 6), key=lambda seam: cost(image, seam, used))
        np.testing.assert_array_equal(
            xp.run(retarget.carve, image, (5, 5), energy=used), without(image, best)
        )


@pytest.mark.parametrize("energy", ["forward", "backward"])
def test_removing_n_seams_equals_n_single_removals(xp, energy):
    image = single = photo()[30:44, 20:60]
    for width in range(39, 33, -1):
        single = xp.run(retarget.carve, single, (14, width), energy=energy)
    np.testing.assert_array_equal(xp.run(retarget.carve, image, (14, 34), energy=energy), single, strict=True)
    turned = xp.run(retarget.carve, image.swapaxes(0, 1), (34, 14), energy=energy)
    np.testing.assert_array_equal(turned.swapaxes(0, 1), single)


def scene(left=12, shape=(16, 30)):
    """A busy square, of values from 100, on a quiet background."""
    rng = np.random.default_rng(0)
    image = rng.integers(0, 4, shape, np.uint8)
    image[5:11, left : left + 6] = rng.integers(100, 256, (6, 6))
    return image


@pytest.mark.parametrize("shape", [(13, 22), (19, 38), (14, 33)])
def test_content_survives_shrinking_and_growing(xp, shape):
    result = xp.run(retarget.carve, scene(), shape, energy="backward")
    assert result.shape == shape
    np.testing.assert_array_equal(result[result >= 100], scene()[scene() >= 100])


def test_growth_doubles_many_seams_and_has_no_limit(xp):
    ramp = np.tile(np.arange(0, 80, 10, dtype=np.uint8), (3, 1))
    assert len(set(xp.run(retarget.carve, ramp, (3, 12))[0])) >= 11
    assert (xp.run(retarget.carve, np.full((1, 1), 7), (3, 5)) == 7).all()


def test_masks_overrule_the_energy(xp):
    image = np.random.default_rng(0).integers(10, 100, (10, 20), np.uint8)
    image[:, 3:9], image[4:6, 14:17] = 0, 255
    result = xp.run(retarget.carve, image, (10, 16), protect=image == 0, remove=image == 255)
    assert (result == 0).sum() == 60 and result.max() < 100
    assert (xp.run(retarget.carve, image, (10, 30), protect=image == 0) == 0).sum() == 60


def test_an_object_is_removed_and_the_shape_kept(xp):
    result = xp.run(retarget.remove_object, scene(), scene() >= 100)
    assert result.shape == (16, 30) and result.max() < 4
    with pytest.raises(ValueError, match="spans the image"):
        xp.run(retarget.remove_object, scene(), scene() >= 0)


def test_a_protected_bar_turns_the_seams(xp):
    image = scene()
    image[1] = 50
    result = xp.run(retarget.remove_object, image, image >= 100, protect=image == 50)
    assert (result == 50).sum() == 30 and result.max() == 50


def test_amplify_enlarges_the_content(xp):
    result = xp.run(retarget.amplify, scene(), 1.25)
    assert result.shape == (16, 30) and (result > 70).sum() > 1.3 * 36


@pytest.mark.parametrize(
    "change",
    [
        lambda image: retarget.carve(image, (30, 36)),
        lambda image: retarget.carve(image, (18, 20)),
        lambda image: retarget.amplify(image, 1.3),
        lambda image: retarget.crop(image, (12, 12)),
        lambda image: retarget.remove_object(image, np.pad(np.ones((4, 4), bool), 10)),
        lambda image: retarget.carve_video([image, image], (24, 33)),
    ],
)
def test_the_colours_of_transparent_pixels_never_show(change):
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (24, 24, 4), np.uint8)
    image[..., 3] = 255 * (rng.random((24, 24)) < 0.7)
    other = np.where(image[..., 3:] > 0, image, [255, 0, 255, 0]).astype(np.uint8)
    first, second = change(image), change(other)
    assert first[..., 3].any()
    np.testing.assert_array_equal(first * (first[..., 3:] > 0), second * (second[..., 3:] > 0))
