import itertools

import cv2
import numpy as np
import pytest
from skimage import data

import xpcv
from tests.register.scenes import CORNERS, view_of
from tests.shared.support import photo
from xpcv import register
from xpcv.geometry import Affine, Homography, Rigid, Similarity, Translation
from xpcv.register._align import describe

TRUTHS = [
    Translation.from_parts(translation=(7.3, -4.6)),
    Rigid.from_parts(angle=2.0, center=(48, 48)),
    Similarity.from_parts(angle=-0.4, scale=1.3, center=(48, 48)),
    Affine.from_parts(angle=0.2, scale=(1.1, 0.9), shear=0.1, center=(48, 48)),
    Homography([[1.05, 0.1, -6], [-0.05, 1.1, 2], [1e-3, 5e-4, 1]]),
]


@pytest.mark.parametrize(
    "truth",
    [pytest.param(each, marks=pytest.mark.only("numpy", "cupy")) for each in TRUTHS[:-1]] + TRUTHS[-1:],
    ids=lambda truth: type(truth).__name__,
)
def test_align_recovers_each_model_despite_exposure(xp, truth):
    fixed = photo("astronaut")[:96, 16:112, 1]
    found = xp.run(register.align, 0.5 * view_of(fixed, truth, fixed.shape) + 9, fixed, model=type(truth))
    assert type(found.model) is type(truth)
    np.testing.assert_allclose(found.model(CORNERS), truth(CORNERS), atol=0.15)
    assert np.abs(truth(found.source) - found.destination)[found.inliers].mean() < 0.3


def test_unrelated_and_blank_photos_are_refused(xp):
    blank = np.zeros((40, 40), np.uint8)
    for other, reason in ((photo("coffee")[:80, :96], "same scene"), (blank, "second image is too plain")):
        found = xp.run(register.align, photo()[:80, :96], other)
        assert not found and reason in found.reason and "Homography" not in found.reason
        with pytest.raises(xpcv.FitError):
            found.model  # noqa: B018


@pytest.mark.parametrize("model", [Translation, Similarity, Homography])
def test_no_pair_of_different_photos_aligns(model):
    photos = [photo(name, 2) for name in ("astronaut", "camera", "coffee", "brick", "text")]
    assert not any(register.align(a, b, model=model) for a, b in itertools.combinations(photos, 2))


def stamped(image):
    return cv2.putText(image.copy(), "2024-05-17 12:30:05 CAM1", (10, 285), 0, 0.7, (255, 255, 255), 2, 16)


def test_a_date_stamp_does_not_relate_photos(xp):
    unrelated = stamped(data.coffee()[:300, :450]), stamped(data.chelsea()[:300, :450])
    strips = [image[130:, :330] for image in unrelated]
    assert "date stamp" in xp.run(register.align, *strips, model=Similarity, method="keypoints").reason


def test_neither_tilts_nor_intensities_fall_for_a_date_stamp():
    unrelated = stamped(data.coffee()[:300, :450]), stamped(data.chelsea()[:300, :450])
    assert "date stamp" in register.align(*unrelated).reason


def test_a_date_stamp_is_not_the_scene():
    moving, fixed = stamped(data.rocket()[20:320, 60:510]), stamped(data.rocket()[:300, :450])
    np.testing.assert_allclose(register.align(moving, fixed).model([200, 150]), (260, 170), atol=0.2)
    assert register.align(fixed, fixed).rms < 0.01


def test_a_still_camera_with_few_matches_is_no_stamp():
    first, second = data.grass()[:300, :400] + np.random.default_rng(0).normal(0, 75, (2, 300, 400))
    found = register.align(first, second, model=Translation)
    # So noisy that patches fail and few keypoints match, until they are matched again under the model.
    assert found.inliers.sum() > 100 and np.abs(found.model.translation).max() < 0.2


def test_a_strip_of_ground_is_no_stamp():
    first, second = np.full((2, 450, 512), 200, np.uint8)
    first[380:] = second[380:] = data.gravel()[:70]
    first[100:228, 150:278] = second[100:228, 170:298] = data.astronaut()[::4, ::4, 1]
    np.testing.assert_allclose(
        register.align(first, second, model=Translation).model.translation, 0, atol=0.1
    )


def test_photos_of_one_size_are_described_as_each_is_alone(xp):
    photos = [photo()[:48, :56], photo()[40:88, 50:106], photo()[:40, :40]]
    together = xp.run(lambda images: [view.keypoints.xy for view in describe(images, None, "auto")], photos)
    for found, image in zip(together, photos, strict=True):
        np.testing.assert_allclose(found, xp.run(xpcv.features.sift, image).xy, atol=1e-3)


def marked(image, corner, size=3.0):
    return cv2.putText(
        image[:400, :600].copy(), "SAMPLE", corner, 0, size, (255, 255, 255), round(3 * size), 16
    )


@pytest.mark.parametrize(
    ("first", "second", "size"),
    [((60, 240), (60, 240), 4), ((300, 150), (300, 150), 1.5), ((30, 90), (200, 330), 3)],
)
def test_a_stamp_relates_nothing_wherever_it_lies(first, second, size):
    for model in (Translation, Homography):
        assert not register.align(
            marked(data.coffee(), first, size), marked(data.rocket(), second, size), model=model
        )


@pytest.mark.parametrize("noise", [3, 15])
def test_noise_on_a_still_and_mostly_plain_view_is_no_other_scene(noise):
    first, second = data.rocket()[..., 1] + np.random.default_rng(0).normal(0, noise, (2, 427, 640))
    np.testing.assert_allclose(register.align(first, second).model([320, 200]), (320, 200), atol=0.5)


def test_masks_pick_what_to_align(xp):
    moving, fixed = (photo("gravel", 1)[:96, :150].copy() for _ in range(2))
    moving[20:76, 10:66] = fixed[24:80, 16:72] = photo("grass", 1)[:56, :56]
    masks = np.zeros((2, 96, 150), bool)
    masks[0, 20:76, 10:66] = masks[1, 24:80, 16:72] = True
    for mask, shift in [(tuple(masks), (6, 4)), (masks.all(0), (6, 4)), ((~masks[0], None), (0, 0))]:
        found = xp.run(register.align, moving, fixed, model=Translation, mask=mask)
        np.testing.assert_allclose(found.model.translation, shift, atol=0.1)


@pytest.mark.only("numpy", "strict", "cupy")
def test_a_stamp_that_holds_the_strongest_keypoints_relates_nothing(xp):
    photos = [stamped(image[:300, :450] // 2)[130:, :330] for image in (data.rocket(), data.chelsea())]
    found = xp.run(register.align, *photos, model=Similarity, method="keypoints", count=100)
    assert "date stamp" in found.reason
