import numpy as np
import pytest

from xpcv import fit
from xpcv.geometry import Ellipse


def curve(count, a=50, b=20, turn=2 * np.pi):
    t = np.linspace(0, turn, count)
    z = (a * np.cos(t) + 1j * b * np.sin(t)) * np.exp(-0.6j) + (300 + 200j)
    return np.c_[z.real, z.imag]


def test_distances_equal_brute_force():
    points = np.random.default_rng(0).normal((300, 200), 30, (50, 2))
    nearest = np.linalg.norm(points[:, None] - curve(20000), axis=2).min(axis=1)
    assert np.allclose(np.abs(Ellipse((300, 200), (50, 20), -0.6).distance(points)), nearest, atol=0.01)


@pytest.mark.parametrize(("fitter", "outliers"), [(fit.least_squares, 0), (fit.robust, 12), (fit.ransac, 60)])
def test_every_fitter_finds_it_from_a_noisy_arc(xp, fitter, outliers):
    rng = np.random.default_rng(0)
    points = np.vstack(
        [
            curve(80, turn=4.5) + rng.normal(0, 0.3, (80, 2)),
            rng.uniform((240, 150), (360, 250), (outliers, 2)),
        ]
    )
    found = xp.run(lambda each: fitter(Ellipse, each).model, points)
    assert np.allclose([*found.center, *found.axes, 50 * found.angle], [300, 200, 50, 20, -30], atol=0.6)


def test_a_circle_fits_and_a_line_or_noise_does_not():
    assert np.allclose(fit.least_squares(Ellipse, curve(9, 20, 20)).model.axes, 20)
    assert not fit.least_squares(Ellipse, curve(9, b=0))
    noise = np.random.default_rng(0).uniform(0, 100, (100, 2))
    assert not fit.ransac(Ellipse, noise, threshold=1) and not fit.robust(Ellipse, noise)
