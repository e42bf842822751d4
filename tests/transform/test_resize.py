import numpy as np
import pytest
from PIL import Image

from tests.shared.support import assert_same, photo
from xpcv import transform


@pytest.mark.parametrize(("order", "kernel"), [(1, Image.BILINEAR), (3, Image.BICUBIC)])
def test_resize_agrees_with_pillow(xp, order, kernel):
    image = photo("camera").astype(np.float32)
    expected = np.asarray(Image.fromarray(image).resize((170, 37), kernel))
    assert_same(xp.run(transform.resize, image, (37, 170), order=order), expected)


def test_shrinking_picks_centres_and_does_not_alias(xp):
    assert xp.run(transform.resize, np.arange(9)[None], (1, 3), order=0).tolist() == [[1, 4, 7]]
    stripes = np.tile(np.arange(64) % 8 == 0, (16, 1)).astype(np.float32)
    np.testing.assert_allclose(xp.run(transform.resize, stripes, (2, 8))[:, 1:-1], 1 / 8, atol=1e-6)
    red = np.full((10, 10, 3), (255, 0, 0), np.uint8)
    assert (xp.run(transform.resize, red, (5, 5)) == (255, 0, 0)).all()


@pytest.mark.parametrize(("order", "kernel"), [(1, Image.BILINEAR), (3, Image.BICUBIC)])
@pytest.mark.parametrize("width", [71, 105, 300])
def test_enlarged_colours_agree_with_pillow(xp, order, kernel, width):
    image = np.random.default_rng(0).random((20, 70, 3), np.float32)
    expected = np.dstack([Image.fromarray(image[..., i]).resize((width, 31), kernel) for i in range(3)])
    assert_same(xp.run(transform.resize, image, (31, width), order=order), expected)
