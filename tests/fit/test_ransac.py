import numpy as np
import pytest

import xpcv
from tests.shared.scenes import MOTION, VIEW, matches, noisy_line, spoil, two_views
from tests.shared.support import assert_same
from xpcv import fit
from xpcv.backend.arrays import namespace
from xpcv.fit._estimator import Estimator, SearchOptions, moments
from xpcv.fit._normalization import normalize
from xpcv.fit._problem import Problem
from xpcv.fit._ransac import _run
from xpcv.fit._ransac_loop import draw_samples, sampling_key
from xpcv.geometry import Affine, Circle, Fundamental, Homography, Line, Plane, Rigid, Similarity, Translation

TABLE = {
    2: (2, 3, 5, 6, 7, 11, 17),
    3: (3, 4, 7, 9, 11, 19, 35),
    4: (3, 5, 9, 13, 17, 34, 72),
    5: (4, 6, 12, 17, 26, 57, 146),
    6: (4, 7, 16, 24, 37, 97, 293),
    7: (4, 8, 20, 33, 54, 163, 588),
    8: (5, 9, 26, 44, 78, 272, 1177),
}


def test_iteration_counts_are_those_of_hartley_and_zisserman():
    for size, row in TABLE.items():
        assert tuple(fit.ransac_iterations(size, e) for e in (0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5)) == row
    assert fit.ransac_iterations(4, 0) == 1
    with pytest.raises(ValueError, match="outlier_fraction"):
        fit.ransac_iterations(4, 1)


@pytest.mark.parametrize(
    "truth",
    [
        Translation.from_parts(translation=(20, -7)),
        Rigid.from_parts(angle=2, translation=(20, -7)),
        Similarity.from_parts(angle=(1, 2, 0.5), scale=0.7),
        Affine.from_parts(angle=-1, scale=(1.2, -0.8), shear=0.2),
        Affine(MOTION),
        VIEW,
    ],
    ids=lambda truth: f"{type(truth).__name__}{truth.dimensions}",
)
def test_transforms_among_outliers(xp, truth):
    source, destination = matches(truth)
    found = xp.run(fit.ransac, type(truth), source, destination)
    assert type(found.model) is type(truth)
    assert np.abs(found.model(source) - truth(source)).max() < 0.8
    assert found.inliers[:60].mean() > 0.95 and not found.inliers[60:].any()
    distances = np.linalg.norm(found.model(source) - destination, axis=1)
    assert found.rms == pytest.approx(np.sqrt(np.mean(distances[found.inliers] ** 2)))


def test_the_result_is_the_least_squares_fit_of_its_own_inliers(xp):
    points = noisy_line(200, 0.3, 80)
    found = xp.run(fit.ransac, Line, points, threshold=0.4)
    assert (found.inliers == (np.abs(found.model.distance(points)) < 0.4)).all()
    assert_same(found.model, fit.least_squares(Line, points[found.inliers]).model, tolerance=1e-9)


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_the_default_threshold_of_a_shape_follows_the_noise(xp, unit):
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 3, 150)
    points = spoil(rng, 20 * np.c_[np.cos(angle), np.sin(angle)] + 50, 0.05, 70)
    found = xp.run(fit.ransac, Circle, unit * points)
    np.testing.assert_allclose(
        [*found.model.center / unit, found.model.radius / unit], [50, 50, 20], atol=0.05
    )
    assert 75 <= found.inliers.sum() <= 84


@pytest.mark.parametrize("on_plane", [0, 184])
def test_fundamental_matrix_even_when_one_plane_dominates(xp, on_plane):
    found = xp.run(fit.ransac, Fundamental, *two_views(240, outliers=44, on_plane=on_plane))
    assert np.linalg.svd(found.model.matrix)[1][2] < 1e-12
    assert found.model.distance(*two_views(noise=0, outliers=0, seed=1)).mean() < 0.3


@pytest.mark.parametrize(("noise", "outliers"), [(0, 0), (0, 30), (0.3, 0), (0.3, 30), (1, 30)])
def test_a_flat_scene_has_no_fundamental_matrix(xp, noise, outliers):
    found = xp.run(fit.ransac, Fundamental, *two_views(100, noise, outliers, 100), max_iterations=500)
    assert not found and "flat" in found.reason


@pytest.mark.parametrize(("noise", "outliers"), [(0, 0), (0.3, 0), (0.3, 6)])
@pytest.mark.parametrize("model", [Homography, Affine])
def test_collinear_matches_fail(xp, model, noise, outliers):
    rng = np.random.default_rng(0)
    source = np.linspace((10, 20), (400, 300), 12 + 3 * outliers)
    data = spoil(rng, source, noise, outliers), spoil(rng, 1.1 * source + 5, noise, outliers)
    found = xp.run(fit.ransac, model, *data, max_iterations=300)
    assert not found and not found.inliers.any()
    with pytest.raises(xpcv.FitError, match="collinear"):
        _ = found.model


def test_noise_holds_no_model():
    for seed in range(5):
        first, second = np.random.default_rng(seed).uniform(0, 500, (2, 20 * 2**seed, 2))
        for model, *data in [(Homography, first, second), (Fundamental, first, second), (Line, first)]:
            assert not fit.ransac(model, *data, threshold=2)


def test_repeated_and_many_to_one_matches_are_no_evidence(xp):
    first, second = np.random.default_rng(0).uniform(0, 500, (2, 30, 2))
    repeated = np.tile(first, (3, 1)), np.tile(second, (3, 1))
    assert "chance" in xp.run(fit.ransac, Homography, *repeated, max_iterations=200).reason
    second[:15] = second[0] + 0.3 * np.random.default_rng(0).normal(size=(15, 2))
    assert not xp.run(fit.ransac, Similarity, first, second, max_iterations=200)


def test_limits_are_honoured():
    data = matches()
    assert "too few inliers" in fit.ransac(Homography, *data, min_inliers=61).reason
    assert fit.ransac(Homography, *data, min_inliers=60, sample_size=5).inliers.sum() == 60
    assert fit.ransac(Homography, *data, max_iterations=3).iterations <= 3
    assert fit.ransac(Homography, *data).iterations < 200
    assert "too few matches" in fit.ransac(Homography, [], []).reason
    with pytest.raises(ValueError, match="finite"):
        fit.ransac(Line, [(0, 0), (1, np.nan), (2, 2)])
    with pytest.raises(ValueError, match="one length"):
        fit.ransac(Affine, data[0], data[1][1:])


def test_map_coordinates_and_a_wild_point(xp):
    truth = Affine.from_parts(angle=0.2, scale=(1.1, 0.9), center=(5e5, 5e6), translation=(30, 40))
    source = matches()[0] + (5e5, 5e6)
    destination = truth(source)
    destination[0] = 1e15
    found = xp.run(fit.ransac, Affine, source, destination, threshold=1e-3)
    assert np.abs(found.model(source) - truth(source)).max() < 1e-4


def test_samples_are_distinct_even_and_follow_the_seed(xp):
    def draw(seed):
        return xp.run(draw_samples, np.zeros((9, 2)), sampling_key(seed), 0, 3000, 4)

    assert (draw(1) == draw(1)).all() and (draw(1) != draw(2)).mean() > 0.7
    assert (draw(1) == draw(np.random.default_rng(1))).all()
    subsets, counts = np.unique(np.sort(draw(1)), axis=0, return_counts=True)
    assert (np.diff(subsets) > 0).all() and len(subsets) == 126 and counts.max() < 45


def test_a_model_of_ones_own(xp):
    class Parabola:
        sample_size = 3

        def solve(self, x, y, weights):
            lib = namespace(x)
            powers = lib.stack([x**2, x, x**0], axis=-1) * weights[..., None] ** 0.5
            return (lib.linalg.pinv(powers) @ (y * weights**0.5)[..., None])[..., 0]

        def residuals(self, parameters, x, y):
            return (parameters[:, :1] * x + parameters[:, 1:2]) * x + parameters[:, 2:] - y

    x = np.linspace(-3, 3, 50)
    y = np.where(np.arange(50) % 3, 2 * x * x - x + 1, np.random.default_rng(0).uniform(0, 20, 50))
    np.testing.assert_allclose(xp.run(fit.ransac, Parabola, x, y, threshold=0.01).model, [2, -1, 1])
    np.testing.assert_allclose(xp.run(fit.robust, Parabola(), x, y).model, [2, -1, 1])


def test_several_planes_and_no_more(xp):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 10, (300, 3))
    points[:120, 2], points[120:200, 0] = rng.normal(3, 0.01, 120), rng.normal(7, 0.01, 80)
    floor, wall = xp.run(fit.ransac_many, Plane, points, threshold=0.04, max_iterations=1000)
    np.testing.assert_allclose([floor.model.normal, wall.model.normal], [[0, 0, 1], [1, 0, 0]], atol=0.003)
    assert floor.inliers[:120].all() and wall.inliers[120:200].mean() > 0.95
    assert not (floor.inliers & wall.inliers).any()


def test_a_generous_threshold_and_very_many_points():
    assert fit.ransac(Line, noisy_line(50, 1.5, 15), threshold=5).inliers[:35].all()
    found = fit.ransac(Line, noisy_line(60_000, 0.1, 40_000), threshold=0.4, min_inliers=20_000)
    assert found.inliers[:20_000].mean() > 0.999 and found.model.slope == pytest.approx(0.5, abs=1e-3)


def test_clutter_holds_no_circle_but_may_hide_one():
    rng = np.random.default_rng(0)
    clutter, angle = rng.uniform(0, 500, (2000, 2)), rng.uniform(0, 2 * np.pi, 150)
    assert "chance" in fit.ransac(Circle, clutter).reason
    assert "chance" in fit.ransac(Circle, rng.normal(size=(3000, 2))).reason
    ring = 150 * np.c_[np.cos(angle), np.sin(angle)] + rng.normal(250, 0.5, (150, 2))
    assert fit.ransac(Circle, np.r_[clutter, ring]).model.radius == pytest.approx(150, abs=0.3)


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_the_tails_of_a_models_noise_are_no_further_models(threshold):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 500, 20_000)
    y = 0.5 * x + rng.normal(0, 0.5, 20_000)
    y[:30] += 100
    found = fit.ransac_many(Line, np.c_[x, y], threshold=threshold, residual="vertical")
    np.testing.assert_allclose([each.model.intercept for each in found], [0, 100], atol=1)


def test_sharp_models_a_little_apart_are_both_found():
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 500, (400, 2))
    destination = source + rng.normal(0, 0.1, (400, 2))
    destination[300:, 0] += 5
    assert [each.inliers.sum() for each in fit.ransac_many(Translation, source, destination)] == [300, 100]


def test_a_small_ring_of_pixels_is_a_circle():
    ring = np.argwhere(np.abs(np.hypot(*np.mgrid[-9:10, -9:10]) - 5) < 0.5)
    assert fit.ransac(Circle, ring, threshold=1).model.radius == pytest.approx(np.hypot(*(ring - 9).T).mean())


@pytest.mark.only("cupy")
@pytest.mark.parametrize("model", [Homography, Similarity])
def test_each_further_round_takes_four_launches_and_one_sync(xp, model):
    from tests.hostcupy.workloads import warm_counts

    def counts(outliers):
        data = xp.put(matches(Similarity.from_parts(angle=0.3), 400, outliers=outliers))
        found = warm_counts(lambda: fit.ransac(model, *data))
        return np.array([found.launches, found.syncs])

    launches, rounds = counts(270 if model is Homography else 350) - counts(100)
    assert rounds >= 1 and launches == 4 * rounds


def test_a_new_model_is_one_class(xp):
    class Point(Estimator):
        name, sample_size, min_points, codimension = "Point", 1, 1, 2

        def solve(self, points, weights):
            return moments(points, weights)[0]

        def squared_residuals(self, models, points):
            return namespace(points).sum((points - models[:, None, :]) ** 2, axis=2)

        def build(self, model, normalizations):
            return model * normalizations[0].unit + normalizations[0].center

    def find(points):
        return _run(Problem(Point(), *normalize(points)), 2, SearchOptions(1, 0.99, 100)).fit

    rng = np.random.default_rng(0)
    points = np.r_[rng.normal((30, 70), 0.3, (30, 2)), rng.uniform(0, 100, (70, 2))]
    np.testing.assert_allclose(xp.run(find, points).model, (30, 70), atol=0.2)


@pytest.mark.parametrize("noise", [0.7, 1])
def test_a_few_matches_off_a_noisy_wall_fix_the_fundamental_matrix(noise):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        depths = np.r_[np.full(200, 5), rng.uniform(6.5, 9, 15)][:, None]
        space = depths * np.c_[rng.uniform((-0.4, -0.3), (0.4, 0.3), (215, 2)), np.ones(215)]
        views = [800 * x[:, :2] / x[:, 2:] + (320, 240) for x in (space, space - (1, 0, 0))]
        data = [np.r_[spoil(rng, x, noise, 0), rng.uniform(0, (640, 480), (20, 2))] for x in views]
        assert (
            fit.ransac(Fundamental, *data, threshold=1).model.distance(*(x[200:] for x in views)).mean() < 1.5
        )


def test_two_weak_homographies_contradict_each_other():
    rng = np.random.default_rng(0)
    source, destination = rng.uniform(0, 600, (2, 300, 2))
    destination[:27] = 0.9 * source[:27] + 30
    assert fit.ransac(Homography, source, destination).inliers[:27].all()
    destination[27:54] = 600 - source[27:54]
    assert "contradictory" in fit.ransac(Homography, source, destination).reason
    assert len(fit.ransac_many(Homography, source, destination)) == 2


@pytest.mark.only("numpy", "strict", "cupy")
def test_an_outlier_does_not_bend_the_fundamental_matrix_of_few_matches(xp, data):
    scene = np.load(data / "correspondences/kusvod2/plant.npz")
    for seed in range(20):
        found = xp.run(fit.ransac, Fundamental, scene["x1"], scene["x2"], rng=seed)
        assert not found or found.model.distance(scene["check1"], scene["check2"]).mean() < 2
