import numpy as np
import pytest
from scipy import optimize

from tests.shared.scenes import VIEW, matches, noisy_line, spoil, two_views
from tests.shared.support import assert_same
from xpcv import fit
from xpcv.geometry import Affine, Circle, Fundamental, Homography, Line, Plane, Rigid, Similarity, Translation


def test_ordinary_and_total_least_squares(xp):
    points, weights = noisy_line(40, 3, 0), np.linspace(0, 2, 40)
    line = xp.run(fit.least_squares, Line, points, weights=weights, residual="vertical").model
    np.testing.assert_allclose([line.slope, line.intercept], np.polyfit(*points.T, 1, w=weights**0.5))
    line = xp.run(fit.least_squares, Line, points).model
    assert abs(line.normal @ np.linalg.svd(points - points.mean(0))[2][0]) < 1e-12
    upright = np.c_[np.full(5, 3.0), np.arange(5)]
    assert xp.run(fit.least_squares, Line, upright).model.offset == pytest.approx(3)
    assert not xp.run(fit.least_squares, Line, upright, residual="vertical")


def test_no_optimiser_does_better(xp):
    rng = np.random.default_rng(0)
    arc = spoil(rng, 9 * np.c_[np.cos(np.linspace(0, 1.5, 30)), np.sin(np.linspace(0, 1.5, 30))], 0.3, 0)
    source, destination = matches(noise=4, outliers=0)
    pairs = two_views(noise=1, outliers=0)

    def transfer(transform):
        return (transform(source) - destination).ravel()

    def sampson(p):
        rows = p[:6].reshape(2, 3) * [1e-6, 1e-6, 1e-3]
        return Fundamental(np.vstack([rows, p[6:] @ rows])).distance(*pairs)

    matrix = fit.least_squares(Fundamental, *pairs).model.matrix
    near = [*(matrix[:2] / [1e-6, 1e-6, 1e-3]).flat, *np.linalg.lstsq(matrix[:2].T, matrix[2])[0]]
    for model, data, residuals, start in [
        (Circle, [arc], lambda p: Circle(p[:2], p[2]).distance(arc), [0, 0, 9]),
        (Translation, [source, destination], lambda p: (source + p - destination).ravel(), [0, 0]),
        (
            Similarity,
            [source, destination],
            lambda p: transfer(Similarity.from_parts(angle=p[0], scale=p[1], translation=p[2:])),
            [0, 1, 0, 0],
        ),
        (Affine, [source, destination], lambda p: transfer(Affine(p.reshape(2, 3))), np.eye(2, 3).ravel()),
        (
            Homography,
            [source, destination],
            lambda p: transfer(Homography(p.reshape(3, 3))),
            VIEW.matrix.ravel(),
        ),
        (Fundamental, pairs, sampson, near),
    ]:
        best = optimize.least_squares(residuals, start, x_scale="jac")
        expected = np.sqrt(2 * best.cost / len(data[0]))
        assert xp.run(fit.least_squares, model, *data).rms == pytest.approx(expected, rel=1e-6)


def test_an_exact_affine_map_of_map_coordinates(xp):
    source = matches()[0] + (5e5, 5e6)
    destination = source @ [[1.1, 0.2], [-0.3, 0.9]] + (100, -50)
    for model in (Affine, Homography):
        assert (
            np.abs(xp.run(fit.least_squares, model, source, destination).model(source) - destination).max()
            < 1e-4
        )


def test_coplanar_points_give_a_rotation(xp):
    flat = np.c_[matches()[0], np.zeros(100)]
    for angle in np.random.default_rng(0).normal(0, 2, (6, 3)):
        truth = Rigid.from_parts(angle=angle)
        assert_same(xp.run(fit.least_squares, Rigid, flat, truth(flat)).model, truth, tolerance=1e-9)
    assert np.linalg.det(
        xp.run(fit.least_squares, Rigid, flat, flat * (1, -1, 1)).model.matrix
    ) == pytest.approx(1)


@pytest.mark.parametrize("method", [fit.least_squares, fit.robust])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_degenerate_data_fail(xp, method, noise):
    rng = np.random.default_rng(0)
    line, rod = np.linspace((10, 20), (400, 300), 12), np.linspace((1, 2, 3), (400, 300, 200), 12)
    for model, *data in [
        (Homography, line, 2 * line),
        (Affine, line, line),
        (Circle, line),
        (Plane, rod),
        (Rigid, rod, rod),
    ]:
        assert "collinear" in xp.run(method, model, *(spoil(rng, x, noise, 0) for x in data)).reason
    assert "flat" in xp.run(method, Fundamental, *two_views(60, noise, 0, 60)).reason
    assert "coincide" in xp.run(method, Line, np.ones((5, 2))).reason
    assert "too few" in xp.run(method, Homography, line[:3], line[:3]).reason


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1, 4e6), (1e-200, 0), (1e200, 0), (-1, 0)])
def test_a_line_is_the_same_with_weights_of_one(unit, shift):
    rng = np.random.default_rng(0)
    points = unit * (rng.uniform(0, 9, (30, 1)) * (1, -2) + rng.normal(0, 0.1, (30, 2)) + (3, shift))
    plain, weighted = (fit.least_squares(Line, points, weights=each) for each in (None, np.ones(30)))
    for field in ("normal", "offset"):
        np.testing.assert_allclose(getattr(plain.model, field), getattr(weighted.model, field), rtol=1e-7)
    assert plain.rms == pytest.approx(weighted.rms, rel=1e-6, abs=0) and plain.inliers.all()
    assert "coincide" in fit.least_squares(Line, np.full((30, 2), 0.1 * unit + shift)).reason
    with pytest.raises(ValueError, match="finite"):
        fit.least_squares(Line, np.r_[points, [(np.nan, 0)]])


def test_a_rectified_pair_always_gives_one_sign():
    for seed in range(8):
        points, shifts = np.split(np.random.default_rng(seed).uniform(0, 400, (60, 3)), [2], axis=1)
        matrix = fit.least_squares(Fundamental, points, points + shifts * [0.1, 0]).model.matrix
        np.testing.assert_allclose(matrix * 2**0.5, [[0, 0, 0], [0, 0, 1], [0, -1, 0]], atol=1e-6)
