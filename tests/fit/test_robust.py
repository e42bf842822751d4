import numpy as np
import pytest

from tests.shared.scenes import VIEW, matches, noisy_line
from tests.shared.support import assert_same
from xpcv import fit
from xpcv.fit._losses import LOSSES
from xpcv.geometry import Circle, Fundamental, Homography, Line


@pytest.mark.parametrize("loss", LOSSES)
def test_robust_losses_ignore_outliers(xp, loss):
    found = xp.run(fit.robust, Line, noisy_line(100, 0.1, 30), loss=loss)
    np.testing.assert_allclose([found.model.slope, found.model.intercept / 10], [0.5, 0.3], atol=0.01)
    assert found.inliers[:70].all() and found.inliers[70:].mean() < 0.2
    u = np.array([0.1, 0.7, 3.0])
    slope = (LOSSES[loss].value(u + 1e-6) - LOSSES[loss].value(u - 1e-6)) / 2e-6
    np.testing.assert_allclose(LOSSES[loss].weight(u), slope, atol=1e-6)


def test_robust_fits_survive_leverage_and_a_large_scale_is_least_squares(xp):
    points = noisy_line(100, 0.1, 0)
    points[:35] = points[:35] / 50 + (300, -200)
    assert xp.run(fit.robust, Line, points).model.slope == pytest.approx(0.5, abs=0.01)
    assert_same(xp.run(fit.robust, Line, points, scale=1e7).model, fit.least_squares(Line, points).model)
    source, destination = matches(outliers=35)
    assert (
        np.abs(xp.run(fit.robust, Homography, source, destination).model(source) - VIEW(source)).max() < 0.8
    )


@pytest.mark.parametrize("scale", [None, 2])
def test_robust_fits_of_clutter_fail(scale):
    first, second = np.random.default_rng(0).uniform(0, 500, (2, 100, 2))
    for model, *data in [
        (Homography, first, second),
        (Fundamental, first, second),
        (Line, first),
        (Circle, first),
    ]:
        assert not fit.robust(model, *data, scale=scale)


def test_a_weak_trend_is_still_a_regression():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    found = fit.robust(Line, np.c_[x, 0.3 * x + noise], residual="vertical")
    assert found.model.slope == pytest.approx(0.3, abs=0.06)


def test_a_thick_line_is_still_a_line():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 100, (1000, 1)) * (1, 0.5) + rng.normal(0, 12, (1000, 2))
    assert fit.robust(Line, points).model.slope == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("raised", [45, 50, 55, 65, 75])
def test_a_majority_of_outliers_on_one_side_does_not_move_the_line(xp, raised):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 100, 100)
        y = x / 2 + 10 + rng.normal(0, 0.2, 100)
        y[:raised] += rng.uniform(0, 30, raised)
        line = xp.run(fit.robust, Line, np.c_[x, y]).model
        assert np.abs(line.distance([(0, 10), (100, 60)])).max() < 0.6


def test_the_rows_of_a_pixel_grid_are_no_minority():
    rng = np.random.default_rng(0)
    points = np.c_[np.arange(400), rng.normal(7.5, 1.5, 400).round()]
    found = fit.robust(Line, points)
    assert found.inliers.mean() > 0.97 and abs(found.model.distance((200, 7.5))) < 0.25


@pytest.mark.parametrize(("count", "fraction"), [(100, 0.8), (100, 0.9), (100, 1), (600, 0.88), (600, 0.97)])
def test_nearly_all_outliers_give_the_line_or_none(xp, count, fraction):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, count)
    y = (
        x / 2
        + 10
        + rng.normal(0, 0.2, count)
        + rng.uniform(0, 30, count) * (np.arange(count) < fraction * count)
    )
    found = xp.run(fit.robust, Line, np.c_[x, y])
    if fraction < 0.9:
        assert np.abs(found.model.distance([(0, 10), (100, 60)])).max() < 0.6
    else:
        assert "fill a band" in found.reason


def test_evenly_spread_noise_of_a_thin_line_is_no_band():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 500)
    assert fit.robust(Line, np.c_[x, x / 2 + rng.uniform(-3, 3, 500)]).model.slope == pytest.approx(
        0.5, abs=0.02
    )


@pytest.mark.parametrize("seed", [5, 94])
def test_a_band_with_sharp_edges_is_no_line_though_it_seems_to_have_a_peak(xp, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, 100)
    y = x / 2 + 10 + rng.normal(0, 0.2, 100) + rng.uniform(0, 30, 100) * (np.arange(100) < 85)
    assert "fill a band" in xp.run(fit.robust, Line, np.c_[x, y]).reason


def raised_line(seed, count, raised, noise=0.2):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 100, count)
    y = x / 2 + 10 + rng.normal(0, noise, count) + rng.uniform(0, 30, count) * (np.arange(count) < raised)
    return np.c_[x, y]


@pytest.mark.only("numpy", "strict", "cupy")
def test_a_minority_too_small_to_follow_still_tells_a_band_from_a_thick_line(xp):
    fits = [xp.run(fit.robust, Line, raised_line(seed, 20, 14)) for seed in range(30)]
    assert sum(np.abs(each.model.distance([(0, 10), (100, 60)])).max() > 3 for each in fits if each) <= 9
    assert sum(bool(xp.run(fit.robust, Line, raised_line(seed, 20, 0, 8))) for seed in range(30)) >= 28


@pytest.mark.parametrize("seed", [2, 14])
def test_the_minority_of_a_homography_is_sought_for_long_enough(xp, seed):
    rng = np.random.default_rng(seed)
    source = rng.uniform(0, 100, (50, 2))
    errors = rng.normal(0, 0.2, (50, 2)) + rng.uniform(0, 30, (50, 2)) * (np.arange(50) < 35)[:, None]
    found = xp.run(fit.robust, Homography, source, source + 5 + errors)
    assert np.abs(found.model(source) - source - 5).max() < 2
