import cv2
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


def share_near(points, others, distance):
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
        assert len(other) == len(found) and share_near(np.stack(xy, 1), other.xy, 0.01) == 1
    if name == "sift":
        nearest = np.argmax(found.descriptors @ turned.descriptors.T, axis=1)
        np.testing.assert_allclose(turned.descriptors[nearest], found.descriptors, atol=0.01)
        np.testing.assert_allclose(np.sin(found.angle - turned.angle[nearest]), 1, atol=1e-4)


@pytest.mark.parametrize(
    ("x", "y", "shape"), [(28, 24, (48, 56)), (28, 24, (49, 57)), (27.3, 23.6, (48, 57))]
)
def test_a_gaussian_spot_is_found_without_bias(xp, x, y, shape):
    found = xp.run(features.sift, spot(x, y, 4, shape))
    assert len(found) and np.hypot(*(found.xy - [x, y]).T).max() < 0.03


@pytest.mark.parametrize("method", ["log", "dog"])
def test_blobs_have_their_characteristic_scale(xp, method):
    y, x = np.indices((64, 112))
    disc = np.clip(8.5 - np.hypot(x - 85, y - 31), 0, 1)
    image = 100 + 80 * spot(20, 20.5, 2, x.shape) - 60 * spot(45.2, 36, 5, x.shape) + 30 * disc
    found = xp.run(features.blobs, image, method=method)
    np.testing.assert_allclose(found.xy, [(20, 20.5), (45.2, 36), (85, 31)], atol=0.1)
    np.testing.assert_allclose(found.scale, [2, 5, 8 / 2**0.5], rtol=0.04)
    np.testing.assert_allclose(found.response, [40, 30, 60 / np.e], rtol=0.05)
    dark = xp.run(features.blobs, image, method=method, polarity="dark", min_sigma=2)
    np.testing.assert_allclose(dark.xy, [(45.2, 36)], atol=0.1)


def test_noise_has_no_blobs(xp):
    assert len(xp.run(features.blobs, np.random.default_rng(0).normal(size=(48, 48)))) == 0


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


def test_descriptors_match_opencvs(xp):
    image = photo("camera")[:96, 20:116]
    theirs, descriptors = cv2.SIFT_create().detectAndCompute(image, None)
    xy = np.array([point.pt for point in theirs]) - 0.25  # OpenCV's known bias
    found = xp.run(features.sift, image)
    np.testing.assert_allclose(np.linalg.norm(found.descriptors, axis=1), 1, atol=1e-5)
    similarity = descriptors @ found.descriptors.T / 512
    assert (np.hypot(*(found.xy[similarity.argmax(1)] - xy).T) < 1).mean() > 0.8
    assert np.median(similarity.max(1)) > 0.99 and 0.8 < len(found) / len(theirs) < 1.3


def test_describing_given_keypoints(xp):
    found = features.sift(face())
    again = xp.run(features.sift, face(), keypoints=found[::-1], root=True)[::-1]
    np.testing.assert_array_equal(again.xy, found.xy)
    np.testing.assert_allclose(
        again.descriptors**2, found.descriptors / found.descriptors.sum(1)[:, None], atol=1e-4
    )
    y, x = np.indices((32, 32))
    on_ramp = xp.run(features.sift, x * np.cos(2) + y * np.sin(2), keypoints=[(16, 16)])
    assert on_ramp.angle == pytest.approx([2], abs=0.02)


def test_count_keeps_the_strongest(xp):
    every, few = (xp.run(features.sift, face(), count=count) for count in (None, 7))
    assert np.all(np.diff(every.response) <= 0)
    np.testing.assert_allclose(few.descriptors, every.descriptors[:7], atol=1e-5)


def test_missing_pixels_cost_only_their_own_keypoints(xp):
    whole, image = features.sift(face()), face().astype(np.float32)
    image[5, 5] = np.nan
    assert share_near(whole.xy, xp.run(features.sift, image).xy, 0.05) > 0.9
    mask = np.indices(image.shape)[1] < 40
    found = xp.run(features.sift, face(), mask=mask)
    assert found.xy[:, 0].max() < 39 and share_near(whole.xy[whole.xy[:, 0] < 28], found.xy, 0.2) > 0.8
    np.testing.assert_array_equal(
        xp.run(features.sift, face() * mask, mask=mask).descriptors, found.descriptors
    )


def test_dense_sift(xp):
    stripes = np.zeros((36, 72))
    stripes[:, :32] = np.arange(32) // 4 % 2
    found = xp.run(features.dense_sift, stripes, step=10, size=16)
    assert len(found) == 3 * 6 and found.xy.mean(0).tolist() == [35.5, 17.5]
    by_direction = found.descriptors.reshape(3, 6, 16, 8)
    assert np.linalg.norm(by_direction[1, 0][:, ::4]) == pytest.approx(1, abs=1e-4)
    assert not by_direction[:, -1].any()
    assert xp.run(features.dense_sift, np.eye(8)).descriptors.shape == (0, 128)
