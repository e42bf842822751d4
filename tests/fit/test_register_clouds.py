import numpy as np
import pytest
from scipy import ndimage

from xpcv import fit
from xpcv.geometry import Rigid

TURN = Rigid.from_parts(angle=(2, 0.5, 1), translation=(4, 0, 1))


def hills(count, land=0, seed=0):
    heights = ndimage.gaussian_filter(np.random.default_rng(land).normal(size=(64, 64)), 4)
    ground = np.random.default_rng(seed).uniform(-1, 1, (count, 2))
    return np.column_stack([ground, 1.5 * ndimage.map_coordinates(heights, 31 * (ground.T + 1))])


def test_voxels_hold_their_centroids(xp):
    points = hills(300) + np.array([5e5, 4e6, 0])
    cells = np.floor(points / 0.5)
    expected = [points[(cells == cell).all(axis=1)].mean(axis=0) for cell in np.unique(cells, axis=0)]
    np.testing.assert_allclose(xp.run(fit.voxel_downsample, points, 0.5), expected, rtol=0, atol=1e-6)
    with pytest.raises(ValueError, match="too small"):
        fit.voxel_downsample(points, 1e-9)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_normals_of_a_ball_face_the_origin(xp, dimensions):
    points = np.random.default_rng(0).normal(size=(600, dimensions))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert (xp.run(fit.normals, 7 * points) * points).sum(axis=1).max() < -0.98


def test_scans_that_overlap_in_part_register_from_any_pose(xp):
    source, target = hills(1500, seed=1), hills(1500)
    source, target = source[source[:, 0] < 0.7], target[target[:, 0] > -0.7]
    found = xp.run(fit.register_clouds, TURN.inverse(source), target, voxel=0.13)
    np.testing.assert_allclose(found.model(TURN.inverse(source)), source, atol=0.005)


def test_the_voxel_follows_the_clouds():
    found = fit.register_clouds(TURN.inverse(1000 * hills(3000, seed=1)), 1000 * hills(3000))
    np.testing.assert_allclose(found.model.rotation, TURN.rotation, atol=0.005)


def test_unrelated_flat_and_tiny_clouds_fail():
    for land in range(1, 5):
        assert not fit.register_clouds(hills(2000, land, land), hills(2000))
    assert not fit.register_clouds(hills(2000, seed=1) * (1, 1, 0), hills(2000) * (1, 1, 0))
    assert "too few" in fit.register_clouds(hills(9), hills(2000)).reason
    assert not fit.register_clouds(np.zeros((99, 3)), hills(2000))
