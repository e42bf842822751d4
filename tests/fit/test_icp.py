import numpy as np
import pytest
from skimage.draw import polygon_perimeter

from xpcv import fit
from xpcv.geometry import Affine, Rigid, Similarity, Translation

POSE = Rigid.from_parts(angle=(0.1, -0.08, 0.15), translation=(0.05, -0.08, 0.04))


def terrain(count, seed, left=-1, right=1):
    x, y = np.random.default_rng(seed).uniform((left, -1), (right, 1), (count, 2)).T
    return np.c_[x, y, 0.3 * np.sin(3 * x) * np.cos(2 * y) + 0.1 * np.sin(5 * y + x)]


def outline(count, phase=0.0):
    angle = np.linspace(0, 2 * np.pi, count, endpoint=False) + phase
    return np.c_[np.cos(angle), np.sin(angle)] * (30 + 8 * np.cos(2 * angle) + 6 * np.sin(3 * angle))[:, None]


@pytest.mark.parametrize("metric", ["point", "plane"])
@pytest.mark.parametrize("loss", ["geman_mcclure", "huber", "tukey", "sparse", "squared"])
def test_a_moved_copy_is_recovered_exactly(metric, loss):
    points = terrain(800, 0)
    found = fit.icp(points, POSE(points), metric=metric, loss=loss)
    np.testing.assert_allclose(found.model.matrix, POSE.matrix, atol=1e-7)
    assert found.inliers.all() and found.rms < 1e-7


@pytest.mark.parametrize("loss", ["geman_mcclure", "sparse"])
def test_partial_overlap_with_clutter_in_map_coordinates(xp, loss):
    far = np.array([5e5, 5e6, 0])
    source = np.vstack([terrain(700, 0, -1, 0.5), np.random.default_rng(0).uniform(-1, 1, (100, 3))])
    found = xp.run(fit.icp, source + far, POSE(terrain(1500, 1, -0.4, 1)) + far, loss=loss)
    assert np.abs(found.model(source + far) - far - POSE(source)).max() < 0.02
    assert found.inliers[:700][source[:700, 0] > -0.35].mean() > 0.95
    assert not found.inliers[source[:, 0] < -0.8].any()


@pytest.mark.parametrize(
    "truth",
    [
        Translation.from_parts(translation=(300, 40)),
        Similarity.from_parts(angle=0.3, scale=2.5, translation=(300, 40)),
        Affine.from_parts(angle=0.1, scale=(0.5, 0.6), shear=0.1, translation=(300, 40)),
    ],
    ids=lambda truth: type(truth).__name__,
)
def test_outlines_from_their_centroids(xp, truth):
    found = xp.run(fit.icp, outline(150), truth(outline(200, 0.01)), model=type(truth), start="centroid")
    assert np.abs(found.model(outline(9)) - truth(outline(9))).max() < 0.1


def test_edge_images_from_a_given_pose(xp):
    truth, images = (
        Rigid.from_parts(angle=2, center=(50, 50), translation=(3, -2)),
        np.zeros((2, 100, 100), bool),
    )
    for image, points in zip(images, (outline(40) + 50, truth(outline(40) + 50)), strict=True):
        image[polygon_perimeter(*points.T[::-1])] = True
    found = xp.run(fit.icp, *images, start=Rigid.from_parts(angle=1.8, center=(50, 50)))
    assert np.abs(found.model(outline(9) + 50) - truth(outline(9) + 50)).max() < 0.5


def test_large_clouds_go_through_a_coarse_stage():
    source = terrain(50_000, 0)
    found = fit.icp(source, POSE(terrain(50_000, 1)))
    np.testing.assert_allclose(found.model.matrix, POSE.matrix, atol=2e-4)
    assert found.inliers.mean() > 0.99


def test_failures_say_why():
    points = terrain(300, 0)
    flat = points * (1, 1, 0)
    assert "slide" in fit.icp(flat, flat + 0.01, metric="plane").reason
    assert fit.icp(flat, flat + 0.01)
    assert "too few" in fit.icp(points[:2], points).reason
    assert not fit.icp(points, points + 50, max_distance=1)
    assert not fit.icp(100 * points, points)
    with pytest.raises(ValueError, match="2-D"):
        fit.icp(points, points[:, :2])


def test_noise_far_above_the_spacing():
    source, target = (
        terrain(40_000, seed) + np.random.default_rng(seed + 5).normal(0, 0.01, (40_000, 3))
        for seed in (0, 1)
    )
    found = fit.icp(source, POSE(target))
    np.testing.assert_allclose(found.model.matrix, POSE.matrix, atol=4e-3)
    assert found.inliers.mean() > 0.95


def room(count, rng):
    points, sides = rng.uniform(0, (6, 4, 2.5), (count, 3)), rng.integers(6, size=count)
    points[np.arange(count), sides % 3] = np.array([0, 0, 0, 6, 4, 2.5])[sides]
    return points


@pytest.mark.parametrize("seed", range(3))
def test_stray_points_do_not_stop_the_fit_halfway(seed):
    rng = np.random.default_rng(seed)
    source, target = (np.r_[room(30_000, rng), rng.uniform(-0.2, (6.2, 4.2, 2.7), (10_000, 3))] for _ in "ab")
    off = Rigid.from_parts(angle=(0, 0, 0.05), translation=(0.2, 0, 0), center=(3, 2, 1))
    assert np.abs(fit.icp(off(source), target).model(off(source)) - source).mean() < 0.005


def test_sparse_surfaces_that_only_cross_fail(xp):
    hills = terrain(1500, 0) * (2, 2, 1) + (2, 2, 0)
    assert "touch" in xp.run(fit.icp, hills, room(2000, np.random.default_rng(0))).reason


def test_a_target_that_repeats_its_points_is_the_same_cloud(xp):
    source, target = terrain(300, 0), POSE(terrain(300, 1))
    found = xp.run(fit.icp, source, np.repeat(target, 6, axis=0))
    np.testing.assert_allclose(found.model.matrix, fit.icp(source, target).model.matrix, atol=2e-3)


def pipe(count, rng):
    angle = rng.uniform(0, 2 * np.pi, count)
    return np.c_[0.5 * np.cos(angle), 0.5 * np.sin(angle), rng.uniform(0, 6, count)]


@pytest.mark.parametrize("noise", [0, 0.003])
@pytest.mark.parametrize("count", [1500, 20_000])
def test_pipes_and_planes_can_slide(count, noise):
    rng = np.random.default_rng(0)
    source, target = (pipe(count, rng) + rng.normal(0, noise, (count, 3)) for _ in "ab")
    assert "slide along (0, 0, 1)" in fit.icp(source + np.array([0, 0, 0.5]), target).reason
    source, target = rng.uniform(0, (4, 4, 0), (2, count, 3)) + rng.normal(0, noise, (2, count, 3))
    assert "slide" in fit.icp(source + np.array([0.3, 0, 0]), target).reason


def test_a_circle_can_turn_but_not_shift(xp):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 300))
    source, target = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    assert "turn" in xp.run(fit.icp, source + 0.1, target).reason
    np.testing.assert_allclose(
        fit.icp(source + 0.1, target, model=Translation).model.translation, -0.1, atol=2e-3
    )


def test_unrelated_points_in_a_cube_fail():
    assert not any(fit.icp(*np.random.default_rng(seed).random((2, 100, 3))) for seed in range(20))


@pytest.mark.parametrize("count", [2000, 20_000])
def test_a_sphere_is_no_cube_whatever_the_greatest_distance(count):
    rng = np.random.default_rng(0)
    sphere, cube = rng.normal(size=(count, 3)), (room(count, rng) / (6, 4, 2.5) - 0.5) * 1.6
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    assert not fit.icp(sphere, cube) and not fit.icp(sphere, cube, max_distance=0.03)


def test_noisy_and_gentle_surfaces_still_determine_their_motion():
    rng = np.random.default_rng(0)
    for count, height, noise in [(1000, 1, 0.03), (3000, 0.2, 0.003), (20_000, 1, 0.02)]:
        source, target = (
            terrain(count, seed) * (1, 1, height) + rng.normal(0, noise, (count, 3)) for seed in (1, 2)
        )
        assert (
            np.linalg.norm(fit.icp(source, POSE(target)).model(source) - POSE(source), axis=1).mean() < 0.06
        )


def test_a_noisy_source_touches_a_clean_target():
    source = terrain(3000, 0) + np.random.default_rng(0).normal(0, 0.08, (3000, 3))
    found = fit.icp(source, POSE(terrain(100_000, 1)))
    np.testing.assert_allclose(found.model.matrix, POSE.matrix, atol=0.04)


def test_outlines_need_only_be_alike():
    found = fit.icp(1.06 * outline(300) + 2, outline(3000), model=Translation)
    np.testing.assert_allclose(found.model.translation, -2, atol=2)


def lidar(x, noise, length=20):
    """32 rings from 2 m above the floor of a hall, in the scanner's own frame."""
    up, around = np.meshgrid(
        np.radians(np.linspace(-25, 3, 32)), np.linspace(0, 2 * np.pi, 180, endpoint=False)
    )
    rays = np.c_[
        (np.cos(up) * np.cos(around)).ravel(), (np.cos(up) * np.sin(around)).ravel(), np.sin(up).ravel()
    ]
    ranges = 1 / np.abs(rays / (np.where(rays > 0, (length, 6, 4), (-length, -6, 0)) - (x, 0, 2))).max(1)
    ranges += np.random.default_rng(round(10 * x)).normal(0, noise, len(rays))
    return (rays * ranges[:, None])[ranges < 40]


@pytest.mark.parametrize("noise", [0, 0.02])
def test_lidar_rings_on_the_floor_do_not_hold_the_scanner_still(xp, noise):
    found = xp.run(fit.icp, lidar(0.5, noise), lidar(0, noise))
    np.testing.assert_allclose(found.model.translation, (0.5, 0, 0), atol=0.02)


@pytest.mark.parametrize("noise", [0, 0.02])
def test_scans_of_an_endless_corridor_can_slide(noise):
    assert "slide along (1, 0, 0)" in fit.icp(lidar(0.5, noise, 999), lidar(0, noise, 999)).reason


def test_a_moved_copy_of_a_scan_is_recovered_exactly():
    points = lidar(0, 0.01)
    np.testing.assert_allclose(fit.icp(points, POSE(points)).model.matrix, POSE.matrix, atol=1e-5)


@pytest.mark.parametrize(("height", "noise"), [(0.1, 0.003), (0.1, 0.03), (0.01, 0.003)])
def test_very_gentle_terrain_is_aligned_or_refused(height, noise):
    rng = np.random.default_rng(0)
    source, target = (
        terrain(1000, seed) * (1, 1, height) + rng.normal(0, noise, (1000, 3)) for seed in (1, 2)
    )
    found = fit.icp(source, target + np.array([0.2, 0.1, 0]))
    if height > 10 * noise:
        np.testing.assert_allclose(found.model.translation, (0.2, 0.1, 0), atol=0.02)
    else:
        assert "determine no" in found.reason


@pytest.mark.parametrize("noise", [0.3, 1])
def test_noisy_outlines_are_aligned_or_refused(xp, noise):
    first, second = np.random.default_rng(0).normal(0, noise, (2, 400, 2))
    near, far = (Rigid.from_parts(angle=angle, translation=(3, 2)) for angle in (0.3, 2.2))
    found = xp.run(fit.icp, outline(400) + first, near(outline(400) + second))
    assert np.abs(found.model(outline(9)) - near(outline(9))).max() < 0.7
    assert not fit.icp(outline(400) + first, far(outline(400) + second))
    circle = 30 * outline(400) / np.linalg.norm(outline(400), axis=1, keepdims=True)
    assert "turn" in fit.icp(circle + first, circle + second).reason


def test_part_of_an_outline_is_enough():
    move = Rigid.from_parts(angle=0.05, translation=(1, -1))
    found = fit.icp(outline(400)[:300], move(outline(500, 0.003)[125:]))
    np.testing.assert_allclose(found.model.matrix, move.matrix, atol=0.05)


def test_very_noisy_outlines_are_compared_by_their_middle_lines(xp):
    first, second = np.random.default_rng(0).normal(0, 3, (2, 400, 2))
    move, circle = Rigid.from_parts(angle=0.2, translation=(3, 2)), outline(400)
    circle = 30 * circle / np.linalg.norm(circle, axis=1, keepdims=True)
    found = xp.run(fit.icp, outline(400) + first, move(outline(400) + second))
    assert np.abs(found.model(outline(9)) - move(outline(9))).max() < 2
    assert not xp.run(fit.icp, circle + first, outline(400) + second + (3, 2))
