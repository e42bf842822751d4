import itertools

import numpy as np
import pytest
from scipy import ndimage

import xpcv
from tests.register.scenes import CORNERS, view_of
from tests.shared.support import photo
from xpcv import register
from xpcv.geometry import Homography, Rigid, Translation
from xpcv.register._placement import Link, place_photos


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


WALL = ndimage.gaussian_filter(np.random.default_rng(0).random((200, 880)), 2, mode="wrap")


def sweep(degrees):
    """Views 53° wide and 30° apart, from a camera that turns within a textured cylinder."""
    y, x = (np.mgrid[:100, :140] - np.array([49.5, 69.5])[:, None, None]) / 140
    rows, turns = 100 + 140 * y / np.hypot(x, 1), np.arctan(x) / (2 * np.pi)
    return [
        ndimage.map_coordinates(WALL, [rows, 880 * (turns + turn / 360)], mode="grid-wrap")
        for turn in range(0, degrees + 1, 30)
    ]


def test_a_sweep_is_stitched_until_it_is_too_wide_for_a_plane():
    assert register.stitch(sweep(60)).image.shape[1] == pytest.approx(
        280 * np.tan(np.radians(56.6)), rel=0.02
    )
    for degrees in (120, 180, 330):
        with pytest.raises(xpcv.FitError, match="too wide"):
            register.stitch(sweep(degrees), projection="plane")


@pytest.mark.only("numpy", "strict", "cupy")
def test_a_ring_closes_without_its_stray(xp):
    views = sweep(330)
    panorama = xp.run(register.stitch, [*views[5:], photo()[..., 0] / 255, *views[:5]], strays="drop")
    assert (panorama.projection, panorama.left_out) == ("cylinder", [7])
    assert panorama.focal == pytest.approx(140, rel=0.003) and panorama.image.shape[1] == 880
    np.testing.assert_allclose(panorama.rotations[:, 1], [(0, 1, 0)] * 12, atol=0.005)
    x, y = panorama.origin
    found = np.roll(panorama.image[y - 40 : y + 40], -x, axis=1)
    truth = ndimage.shift(WALL, (0, -880 * 150 / 360), mode="grid-wrap")[60:140]
    assert np.abs(found - truth).mean() < 0.1 * WALL.std()


def test_an_open_sweep_is_cut_at_its_gap():
    panorama = register.stitch(sweep(240), projection="sphere")
    assert panorama.image.shape[1] == pytest.approx(880 * 293.1 / 360, rel=0.01)
    assert panorama.image.shape[0] == pytest.approx(280 * np.arctan(50 / 140), abs=1.5)


def test_a_sweep_over_the_zenith_takes_a_sphere():
    space = ndimage.gaussian_filter(np.random.default_rng(0).random((130, 130, 130)), 1.2)
    y, x = np.mgrid[:120, :120] - 59.5
    directions = np.stack([x, y, 0 * x + 90], axis=-1) / np.sqrt(x * x + y * y + 90**2)[..., None]
    turns = [Rigid.from_parts(angle=(0, yaw, 0)).rotation for yaw in (-0.6, 0, 0.6)]
    turns += [Rigid.from_parts(angle=(pitch, 0, 0)).rotation for pitch in (-0.6, -1.2)]
    views = [ndimage.map_coordinates(space, np.moveaxis(65 + 60 * directions @ r, -1, 0)) for r in turns]
    panorama = register.stitch(views)
    assert panorama.projection == "sphere" and panorama.mask[0].all()
    assert panorama.focal == pytest.approx(90, rel=0.01)


def sparse_tiles():
    rng = np.random.default_rng(0)
    beads = ndimage.gaussian_filter(1.0 * (rng.random((260, 380)) < 0.006), 1.5)
    stage = np.array([(x, y) for y in (10, 130) for x in (10, 130, 250)]) // (1.2, 1.2)
    truth = (stage + rng.integers(-4, 5, (6, 2))).astype(int)
    tiles = [rng.poisson(200 + 50000 * beads[y : y + 140, x : x + 140]).astype(np.uint16) for x, y in truth]
    return tiles, stage, truth


@pytest.mark.parametrize("staged", [True, False])
@pytest.mark.only("numpy", "strict", "cupy")
def test_sparse_tiles_are_placed(xp, staged):
    tiles, stage, truth = sparse_tiles()
    tiles[5] = np.full_like(tiles[5], 200)
    options = {"positions": stage.tolist()} if staged else {"strays": "drop"}
    mosaic = xp.run(register.stitch, tiles, model=Translation, **options)
    found = np.array([each.translation for each in mosaic.transforms])
    np.testing.assert_allclose(found[:5] - found[0], truth[:5] - truth[0], atol=0.1)
    assert mosaic.image.dtype == np.uint16 and mosaic.left_out == ([] if staged else [5])
    if staged:
        np.testing.assert_allclose(found[5] - found[0], truth[5] - truth[0], atol=8)


def test_positions_do_not_join_unrelated_tiles():
    with pytest.raises(register.NoOverlap):
        register.stitch([photo(), photo("coffee")], positions=[(0, 0), (60, 0)])


def test_positions_that_the_overlaps_contradict_are_refused_with_the_cause():
    scene = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 210)), 1.5)
    stage = np.array([(x, y) for y in (0, 60) for x in (0, 60, 120)])
    tiles = [scene[y : y + 90, x : x + 90] for x, y in stage]
    for wrong, cause in [
        (stage * (1, -1), r"\(x, -y\)"),
        (stage * (-1, 1), r"\(-x, y\)"),
        (stage[:, ::-1], r"\(y, x\)"),
        (stage / 2, "in pixels"),
        (stage * 2, "in pixels"),
    ]:
        with pytest.raises(register.NoOverlap, match=cause):
            register.stitch(tiles, positions=wrong)


def test_a_stranger_is_named():
    with pytest.raises(xpcv.FitError, match=r"at \[1\]"):
        register.stitch([photo()[:, :90], photo("coffee"), photo()[:, 30:]])


def test_the_middle_photo_is_so_by_position_however_many_crowd_one_side():
    lens, yaws = np.array([[400, 0, 200], [0, 400, 150], [0, 0, 1]]), np.radians([0, 2, 4, 6, 35, 65])
    turns = [Rigid.from_parts(angle=(0, yaw, 0)).rotation for yaw in yaws]
    steps = [lens @ after.T @ before @ np.linalg.inv(lens) for before, after in itertools.pairwise(turns)]
    links = [Link(i, i + 1, step, *np.zeros((2, 9, 2))) for i, step in enumerate(steps)]
    assert next(iter(place_photos(links, [(300, 400)] * 6, Homography))) == 4


@pytest.mark.parametrize("error", [-1e-3, -1e-12, 0, 1e-12, 1e-3])
def test_of_two_photos_alike_the_first_is_the_reference_whatever_the_rounding(error):
    link = Link(0, 1, np.array([[1 + error, 0, 150], [0, 1, 9], [0, 0, 1]]), *np.zeros((2, 9, 2)))
    assert next(iter(place_photos([link], [(300, 400)] * 2, Homography))) == 0


def test_gains_burn_nothing_out(xp):
    scene = photo("coffee", 2)[:120, :, 1].astype(float)
    strips = [
        np.minimum(gain * scene[:, x : x + 150], 255).astype(np.uint8)
        for x, gain in [(0, 1.5), (75, 1.5), (150, 0.5)]
    ]
    only_third = xp.run(register.stitch, strips, model=Translation).image[:, -60:]
    assert (only_third == 255).mean() < 0.002
    assert np.corrcoef(only_third.ravel(), scene[:, -60:].ravel())[0, 1] > 0.995


@pytest.mark.only("numpy", "strict", "cupy")
def test_a_few_beads_refute_wrong_positions_and_bear_out_right_ones(xp):
    rng = np.random.default_rng(11)
    beads = ndimage.gaussian_filter(1.0 * (rng.random((520, 700)) < 2.5e-4), 1.5)
    stage = np.array([(x, y) for y in (10, 160, 310) for x in (10, 160, 310, 460)])
    truth = stage + rng.integers(-5, 6, (12, 2))
    tiles = [rng.poisson(200 + 50000 * beads[y : y + 190, x : x + 190]).astype(np.uint16) for x, y in truth]
    mosaic = xp.run(register.stitch, tiles, positions=stage.tolist(), exposure=False)
    assert np.ptp([each.translation for each in mosaic.transforms] - truth, axis=0).max() < 12
    for wrong in (stage[[0, 1, 2, 3, 7, 6, 5, 4, 8, 9, 10, 11]], 0.8 * stage):
        with pytest.raises(register.NoOverlap, match="positions"):
            xp.run(register.stitch, tiles, positions=wrong.tolist(), exposure=False)
