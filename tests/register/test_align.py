import itertools

import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import xpcv
from tests.shared.support import photo
from xpcv import register
from xpcv.geometry import Affine, Homography, Rigid, Similarity, Translation
from xpcv.register._placement import Link, place_photos

CORNERS = np.array([(20, 20), (70, 20), (70, 70), (20, 70)])
TRUTHS = [
    Translation.from_parts(translation=(7.3, -4.6)),
    Rigid.from_parts(angle=2.0, center=(48, 48)),
    Similarity.from_parts(angle=-0.4, scale=1.3, center=(48, 48)),
    Affine.from_parts(angle=0.2, scale=(1.1, 0.9), shear=0.1, center=(48, 48)),
    Homography([[1.05, 0.1, -6], [-0.05, 1.1, 2], [1e-3, 5e-4, 1]]),
]


def view_of(scene, transform, shape):
    """By SciPy, the view whose points `transform` maps into the scene."""
    x, y = np.moveaxis(transform(np.stack(np.indices(shape)[::-1], -1)), -1, 0)
    return ndimage.map_coordinates(scene.astype(float), [y, x], mode="mirror")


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


def test_stitching_restores_a_scene_from_shuffled_unevenly_exposed_parts(xp):
    scene = photo()[:96].astype(np.float32)
    lefts, gains = (48, 0, 24), (1.25, 0.8, 1.0)
    parts = [np.float32(gain) * scene[:, left : left + 80] for left, gain in zip(lefts, gains, strict=True)]
    panorama = xp.run(register.stitch, parts, model=Translation)
    assert panorama.mask.all() and panorama.image.dtype == np.float32
    np.testing.assert_allclose(
        [each.translation for each in panorama.transforms], [(x, 0) for x in lefts], atol=0.1
    )
    assert np.abs(panorama.image - scene).mean() < 0.5


def test_a_grid_of_views_closes_its_loops():
    scene = ndimage.gaussian_filter(photo("gravel", 2), 0.7)  # so that interpolating loses little
    rng = np.random.default_rng(0)
    truths = [
        Homography(
            np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])
            + rng.normal(0, [[0.02, 0.02, 1]] * 2 + [[1e-4, 1e-4, 0]])
        )
        for x, y in itertools.product((10, 65, 120), repeat=2)
    ]
    panorama = register.stitch([view_of(scene, truth, (120, 120)) for truth in truths])
    to_scene = truths[4] @ panorama.transforms[4].inverse
    for truth, placed in zip(truths, panorama.transforms, strict=True):
        np.testing.assert_allclose(
            (to_scene @ placed)(CORNERS), truth(CORNERS), atol=0.045
        )  # chained, they err by 0.07
    assert np.abs(panorama.image - view_of(scene, to_scene, panorama.mask.shape))[panorama.mask].mean() < 1.5
    cropped = panorama.cropped()
    assert cropped.mask.all() and cropped.mask.size > 0.8 * panorama.mask.size


def test_the_seam_avoids_what_moved_and_hides_shading():
    scene = photo("astronaut", 2)[..., 1].astype(float)
    left, right = scene[:, :180].copy(), scene[:, 76:].copy()
    left[100:140, 110:146] = 255 - left[100:140, 110:146]
    stitched = register.stitch([left, right], model=Translation, exposure=False).image[100:140, 110:146]
    assert min(np.abs(stitched - each[100:140, 110:146]).mean() for each in (left, scene)) < 3
    offset = register.stitch([scene[:, :180], right + 30], model=Translation, exposure=False).image - scene
    profile = np.median(offset, axis=0)
    assert profile[0] < 1 and profile[-1] > 29 and np.abs(np.diff(profile)).max() < 2


def test_transparent_pixels_are_left_out():
    scene = photo("astronaut", 2)
    covered = np.dstack([scene[:, :180], np.full((256, 180), 255, np.uint8)])
    covered[:40, :40] = covered[100:140, 100:140] = 0
    panorama = register.stitch([covered, scene[:, 76:]], model=Translation)
    assert not panorama.mask[:38, :38].any() and panorama.mask[44:].all()
    assert np.abs(panorama.image - scene.astype(int))[44:].mean() < 1
    covered[:40, :40] = covered[100:140, 100:140] = (255, 0, 255, 0)
    repainted = register.stitch([covered, scene[:, 76:]], model=Translation)
    np.testing.assert_array_equal(repainted.image, panorama.image)


def sweep(degrees):
    """Views 53° wide and 30° apart, from a camera that turns within a textured cylinder."""
    wall = ndimage.gaussian_filter(np.random.default_rng(0).random((200, 880)), 2, mode="wrap")
    y, x = (np.mgrid[:100, :140] - np.array([49.5, 69.5])[:, None, None]) / 140
    rows, turns = 100 + 140 * y / np.hypot(x, 1), np.arctan(x) / (2 * np.pi)
    return [
        ndimage.map_coordinates(wall, [rows, 880 * (turns + turn / 360)], mode="grid-wrap")
        for turn in range(0, degrees + 1, 30)
    ]


def test_a_sweep_is_stitched_until_it_is_too_wide_for_a_plane():
    assert register.stitch(sweep(60)).image.shape[1] == pytest.approx(
        280 * np.tan(np.radians(56.6)), rel=0.02
    )
    for degrees in (120, 180, 330):
        with pytest.raises(xpcv.FitError, match="too wide"):
            register.stitch(sweep(degrees))


def test_a_stranger_is_named():
    with pytest.raises(xpcv.FitError, match=r"at \[1\]"):
        register.stitch([photo()[:, :90], photo("coffee"), photo()[:, 30:]])


def stamped(image):
    return cv2.putText(image.copy(), "2024-05-17 12:30:05 CAM1", (10, 285), 0, 0.7, (255, 255, 255), 2, 16)


def test_a_date_stamp_does_not_relate_photos(xp):
    unrelated = stamped(data.coffee()[:300, :450]), stamped(data.chelsea()[:300, :450])
    assert "date stamp" in xp.run(register.align, *unrelated).reason


def test_a_date_stamp_is_not_the_scene():
    moving, fixed = stamped(data.rocket()[20:320, 60:510]), stamped(data.rocket()[:300, :450])
    np.testing.assert_allclose(register.align(moving, fixed).model([200, 150]), (260, 170), atol=0.2)
    assert register.align(fixed, fixed).rms < 0.01


def test_a_still_camera_with_few_matches_is_no_stamp():
    first, second = data.grass()[:300, :400] + np.random.default_rng(0).normal(0, 75, (2, 300, 400))
    found = register.align(first, second, model=Translation)
    assert found.inliers.sum() < 30 and np.abs(found.model.translation).max() < 1


def test_the_middle_photo_is_so_by_position_however_many_crowd_one_side():
    lens, yaws = np.array([[400, 0, 200], [0, 400, 150], [0, 0, 1]]), np.radians([0, 2, 4, 6, 35, 65])
    turns = [Rigid.from_parts(angle=(0, yaw, 0)).rotation for yaw in yaws]
    steps = [lens @ after.T @ before @ np.linalg.inv(lens) for before, after in itertools.pairwise(turns)]
    links = [Link(i, i + 1, step, *np.zeros((2, 9, 2))) for i, step in enumerate(steps)]
    assert next(iter(place_photos(links, [(300, 400)] * 6, Homography))) == 4


def test_a_strip_of_ground_is_no_stamp():
    first, second = np.full((2, 450, 512), 200, np.uint8)
    first[380:] = second[380:] = data.gravel()[:70]
    first[100:228, 150:278] = second[100:228, 170:298] = data.astronaut()[::4, ::4, 1]
    np.testing.assert_allclose(
        register.align(first, second, model=Translation).model.translation, 0, atol=0.1
    )
