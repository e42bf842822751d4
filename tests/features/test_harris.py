import numpy as np

from tests.shared.support import photo
from xpcv import features


def test_float64_stays_so(xp):
    assert xp.run(features.harris, np.eye(8)).dtype == np.float64


def test_flips_move_the_response_with_the_image(xp):
    """Every border and seam between tiles then falls on other pixels."""
    image = photo("camera", 2)[:70]
    response, flipped = xp.run(features.harris, np.stack([image, image[::-1, ::-1]]), sigma=2)
    np.testing.assert_allclose(flipped[::-1, ::-1], response, atol=1e-5 * np.abs(response).max())
