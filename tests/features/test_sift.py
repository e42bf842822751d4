import cv2
import numpy as np
import pytest

from tests.features.test_scale_space import face, fraction_near, spot
from tests.shared.support import photo
from xpcv import features


@pytest.mark.parametrize(
    ("x", "y", "shape"), [(28, 24, (48, 56)), (28, 24, (49, 57)), (27.3, 23.6, (48, 57))]
)
def test_a_gaussian_spot_is_found_without_bias(xp, x, y, shape):
    found = xp.run(features.sift, spot(x, y, 4, shape))
    assert len(found) and np.hypot(*(found.xy - [x, y]).T).max() < 0.03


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
    assert fraction_near(whole.xy, xp.run(features.sift, image).xy, 0.05) > 0.9
    mask = np.indices(image.shape)[1] < 40
    found = xp.run(features.sift, face(), mask=mask)
    assert found.xy[:, 0].max() < 39 and fraction_near(whole.xy[whole.xy[:, 0] < 28], found.xy, 0.2) > 0.8
    np.testing.assert_array_equal(
        xp.run(features.sift, face() * mask, mask=mask).descriptors, found.descriptors
    )


@pytest.mark.only("cudasim", "cupy")
def test_octaves_too_large_for_one_block_give_the_same_keypoints(xp):
    image = photo("camera")[:, 20:120]
    expected = features.sift(image)
    for found in xp.run(features.sift, np.stack([image, image]), count=150):
        np.testing.assert_allclose(found.xy, expected.xy[:150], atol=0.01)
        np.testing.assert_allclose(found.descriptors, expected.descriptors[:150], atol=0.01)
