import cv2
import numpy as np
import pytest
import skimage

from xpcv import geometry


@pytest.mark.parametrize("count", [3, 10, 200])
def test_measures_equal_opencv(xp, count):
    points = np.random.default_rng(count).normal(0, (30, 9), (count, 2)).astype(np.float32)
    hull = xp.run(geometry.convex_hull, points)
    assert sorted(hull.tolist()) == sorted(cv2.convexHull(points)[:, 0].tolist())
    assert xp.run(geometry.polygon_area, hull + 1e7) == pytest.approx(cv2.contourArea(np.float32(hull)))
    assert xp.run(geometry.polygon_perimeter, points, closed=False) == pytest.approx(
        cv2.arcLength(points, False)
    )
    area = geometry.polygon_area(xp.run(geometry.min_area_rect, points))
    assert area == pytest.approx(np.prod(cv2.minAreaRect(points)[1]), rel=1e-4)
    assert xp.run(geometry.enclosing_circle, points).radius == pytest.approx(
        cv2.minEnclosingCircle(points)[1], rel=1e-4
    )
    probes = np.random.default_rng(0).normal(0, 15, (99, 2))
    assert np.array_equal(
        xp.run(geometry.inside, probes, points), skimage.measure.points_in_poly(probes, points)
    )


def test_simplify_keeps_only_the_corners(xp):
    ring = np.array([(5, 0.1), (10, 0), (10.1, 4), (10, 8), (0, 8), (0, 0)])
    assert xp.run(geometry.simplify, ring, 0.5).tolist() == ring[[1, 3, 4, 5]].tolist()
    assert xp.run(geometry.simplify, ring, 0.5, closed=False).tolist() == ring[[0, 1, 3, 4, 5]].tolist()


def test_points_on_a_line_give_a_flat_rectangle():
    assert np.allclose(
        np.unique(geometry.min_area_rect([(0, 0), (2, 2), (1, 1)]).round(9), axis=0), [(0, 0), (2, 2)]
    )


def test_slivers_and_lattices_get_their_smallest_shapes():
    rng = np.random.default_rng(0)
    for count in [*range(1, 30)] * 5:
        for points in (rng.normal(size=(count, 1)) * rng.normal(size=2) + 1, rng.integers(0, 4, (count, 2))):
            corners, sides = geometry.min_area_rect(points), cv2.minAreaRect(np.float32(points))[1]
            across, down = corners[1] - corners[0], corners[3] - corners[0]
            assert np.hypot(*across) * np.hypot(*down) == pytest.approx(np.prod(sides), abs=1e-4)
            assert across[0] >= abs(across[1]) - 1e-9 and down[1] >= abs(down[0]) - 1e-9
            assert np.all((corners.min(axis=0) - 1e-9 <= points) & (points <= corners.max(axis=0) + 1e-9))
            radius = cv2.minEnclosingCircle(np.float32(points))[1]
            assert geometry.enclosing_circle(points).radius == pytest.approx(radius, abs=1e-3)
