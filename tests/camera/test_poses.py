import numpy as np
import pytest

from tests.camera.rig import LENS, K
from xpcv import camera
from xpcv.camera import Camera

LENSES = [{"distortion": LENS}, {"distortion": (0.02, -0.01, 0, 0), "lens": "fisheye"}]


def scene(lens, depth=1.0, shift=(-1.5, 0.1, 0.2), height=1.0):
    """Two cameras, points, and their noisy pixels, of which the first 60 are false."""
    rng = np.random.default_rng(0)
    points = rng.uniform(-2, 2, (200, 3)) * (1, height, depth) + (0, 0, 6)
    cameras = Camera(K, **lens), Camera(K, (0.02, 0.2, 0.05), shift, **lens)
    a, b = (each.project(points) + rng.normal(0, 0.3, (200, 2)) for each in cameras)
    b[:60] = rng.uniform(0, 480, (60, 2))
    return cameras, points, a, b


@pytest.mark.parametrize(("lens", "depth"), [(LENSES[0], 1), (LENSES[1], 1), ({}, 0)])
def test_poses_of_solid_and_flat_scenes(xp, lens, depth):
    (first, second), points, a, b = scene(lens, depth)
    found = xp.run(camera.relative_pose, a, b, first, first)
    np.testing.assert_allclose(found.model.matrix[:3, :3], second.R, atol=0.01)
    np.testing.assert_allclose(found.model.matrix[:3, 3], second.t / np.linalg.norm(second.t), atol=0.03)
    assert found.inliers[60:].mean() > 0.95 and found.inliers[:60].sum() < 4 and 0.2 < found.rms < 0.4
    far = np.array([5e5, 4e6, 100])
    found = xp.run(camera.locate, points + far, b, first)
    np.testing.assert_allclose(found.model.center - far, second.center, atol=0.02)
    assert found.inliers.tolist() == [False] * 60 + [True] * 140 and found.model.lens == first.lens


def test_what_determines_no_pose_fails():
    (lens, _), points, a, b = scene({}, shift=(0, 0, 0))
    assert "only turned" in camera.relative_pose(a, b, lens, lens).reason
    assert not camera.relative_pose(a[:40], b[:40], lens, lens)
    assert not camera.locate(points[:60], b[:60], lens)
    assert "too few" in camera.relative_pose(a[:0], b[:0], lens, lens).reason
    assert "too few" in camera.locate(points[:3], b[:3], lens).reason
    _, points, a, b = scene({}, depth=0, height=0)
    assert not camera.relative_pose(a[60:], b[60:], lens, lens)
    assert "collinear" in camera.locate(points[60:], b[60:], lens).reason
    _, _, a, b = scene({}, depth=0, shift=(-1.8, 0, 1.5))
    assert "two poses" in camera.relative_pose(a[60:], b[60:], lens, lens).reason


@pytest.mark.parametrize("intrinsics", [False, True])
def test_bundle_adjustment_reaches_the_truth_despite_false_observations(xp, intrinsics):
    rng = np.random.default_rng(0)
    points, turns = rng.uniform(-2, 2, (50, 3)), rng.normal(0, 0.4, (6, 3))
    truth = [Camera(K, turn, (0, 0, 7), **LENSES[index % 2]) for index, turn in enumerate(turns)]
    pixels = np.concatenate([each.project(points) for each in truth])
    pixels[::37] += 30
    inner = K * [[1.03, 1, 1], [1, 1.03, 1], [1, 1, 1]] if intrinsics else K
    rough = [
        Camera(inner, turn + 0.01 * (index > 0), (0, 0, 7), **LENSES[index % 2])
        for index, turn in enumerate(turns)
    ]
    order = rng.permutation(300)
    views, owners = np.indices((6, 50)).reshape(2, -1)[:, order]

    def adjust(start, *observations):
        return camera.bundle_adjust(rough, start, observations, intrinsics=intrinsics)

    found = xp.run(adjust, points + rng.normal(0, 0.05, (50, 3)), views, owners, pixels[order])
    np.testing.assert_allclose(found.errors, np.where(order % 37, 0, 30 * 2**0.5), atol=0.01)
    np.testing.assert_allclose([each.R for each in found.cameras], [each.R for each in truth], atol=1e-4)
    np.testing.assert_allclose(found.cameras[1].K, K, atol=0.1)
    with pytest.raises(ValueError, match="point indices must lie in 0 to 49"):
        adjust(points, views, owners + 1, pixels)


def test_false_matches_of_a_repeated_pattern_do_not_draw_the_pose_aside():
    """A wall with a step, and a row of windows whose matches fit a pose 3° away."""
    rng, lens = np.random.default_rng(0), Camera(K)
    points = rng.uniform(-2, 2, (300, 3))
    points[:, 2] = 6 + 0.3 * (points[:, 0] > 0)
    points[:60, 2] = rng.uniform(3, 4, 60)
    true, false = (Camera(K, (0, 0.2, 0), (-1.5, rise, 0.2)) for rise in (0, 0.08))
    false = Camera(K, (0.08 / 6.15, 0.2, 0), false.t)
    a, b = lens.project(points), np.r_[false.project(points[:60]), true.project(points[60:])]
    found = camera.relative_pose(*(each + rng.normal(0, 0.05, a.shape) for each in (a, b)), lens, lens)
    np.testing.assert_allclose(found.model.translation, true.t / np.linalg.norm(true.t), atol=0.015)


@pytest.mark.parametrize("seed", [27, 107, 109, 114])
def test_a_wall_gives_the_true_pose_or_none(seed):
    rng, lens = np.random.default_rng(seed), Camera([[900, 0, 512], [0, 900, 340], [0, 0, 1]])
    points = rng.uniform(-2, 2, (300, 3)) * (1, 1, 0) + (0, 0, 6)
    moved = Camera(lens.K, rng.normal((0, 0.2, 0), 0.05), rng.normal((-1.5, 0, 0), 0.6))
    a, b = (each.project(points) + rng.normal(0, 0.3, (300, 2)) for each in (lens, moved))
    b[:90] = rng.uniform(0, 680, (90, 2))
    if found := camera.relative_pose(a, b, lens, lens):
        np.testing.assert_allclose(found.model.matrix[:3, :3], moved.R, atol=0.02)
    else:
        assert "two poses" in found.reason
