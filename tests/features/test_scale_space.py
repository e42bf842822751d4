import numpy as np
import pytest
from scipy import ndimage, spatial

from tests.shared.support import photo
from xpcv import features

DETECTORS = {
    "harris": features.corners,
    "shi_tomasi": lambda image: features.corners(image, method="shi_tomasi"),
    "harris_laplace": features.harris_laplace,
    "log": features.blobs,
    "dog": lambda image: features.blobs(image, method="dog"),
    "sift": features.sift,
}
IN_SCALE_SPACE = pytest.mark.parametrize("name", list(DETECTORS)[2:])


def spot(x, y, sigma, shape=(48, 56)):
    rows, columns = np.indices(shape)
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))


def fraction_near(points, others, distance):
    return (spatial.KDTree(others).query(points)[0] < distance).mean()


def face():
    return photo("camera")[16:66, 30:91]


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_follow_flips_and_quarter_turns(xp, name):
    image = photo("camera")[16:100, 20:117] if name == "harris_laplace" else face()
    height, width = image.shape
    found, *flipped = xp.run(DETECTORS[name], np.stack([image, image[:, ::-1], image[::-1]]))
    turned = xp.run(DETECTORS[name], np.rot90(image))
    x, y = found.xy.T
    assert len(found) >= 10
    expected = (width - 1 - x, y), (x, height - 1 - y), (y, width - 1 - x)
    for other, xy in zip([*flipped, turned], expected, strict=True):
        assert len(other) == len(found) and fraction_near(np.stack(xy, 1), other.xy, 0.01) == 1
    if name == "sift":
        nearest = np.argmax(found.descriptors @ turned.descriptors.T, axis=1)
        np.testing.assert_allclose(turned.descriptors[nearest], found.descriptors, atol=0.01)
        np.testing.assert_allclose(np.sin(found.angle - turned.angle[nearest]), 1, atol=1e-4)


@IN_SCALE_SPACE
def test_blank_images_ramps_and_tiny_images_give_nothing(xp, name):
    y, x = np.indices((32, 40), np.float32)
    results = [
        *xp.run(DETECTORS[name], np.stack([0 * x, 0 * x + 7, x, 2 * x + y])),
        xp.run(DETECTORS[name], np.eye(4)),
    ]
    for found in results:
        assert found.xy.shape == (0, 2) and found.descriptors.shape == (0, 128 * (name == "sift"))


@IN_SCALE_SPACE
def test_scales_follow_a_zoom(name):
    large = photo("camera", 2)
    zoomed = ndimage.zoom(large.astype(float), 1.5, grid_mode=True, mode="mirror")
    found, others = DETECTORS[name](large), DETECTORS[name](zoomed)
    found = found[found.scale > 2][:50]
    distance, nearest = spatial.KDTree((others.xy + 0.5) / 1.5 - 0.5).query(found.xy)
    same = distance < 0.5 * found.scale
    assert same.mean() > 0.7
    assert np.median(others.scale[nearest][same] / found.scale[same]) == pytest.approx(1.5, rel=0.05)
