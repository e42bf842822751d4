import numpy as np
import pytest

from xpcv import filters


@pytest.mark.parametrize(
    ("border", "mode"), [("mirror", "reflect"), ("symmetric", "symmetric"), ("wrap", "wrap")]
)
def test_padding_wider_than_the_image(xp, border, mode):
    image = np.arange(6, dtype=np.int16).reshape(2, 3)
    width = ((5, 0), (2, 9))
    np.testing.assert_array_equal(
        xp.run(filters.pad, image, width, border=border), np.pad(image, width, mode)
    )
