import numpy as np
import pytest

import xpcv
from xpcv import fit
from xpcv.backend.arrays import namespace

BOUNDS = np.array([(-4.0, 4.0), (-3.0, 5.0)])


def valley(p):
    return (1 - p[:, 0]) ** 2 + 20 * (p[:, 1] - p[:, 0] ** 2) ** 2


def egg_box(p):
    shifted = p - 1.3
    return namespace(p).sum(shifted**2 + 10 - 10 * namespace(p).cos(2 * np.pi * shifted), axis=1)


def test_all_follow_a_curved_valley(xp):
    start = np.array([-1.0, 2.0])
    for method, *arguments in [
        (fit.line_search, start, BOUNDS),
        (fit.grid_search, BOUNDS),
        (fit.gradient_descent, start),
    ]:
        found = xp.run(method, valley, *arguments)
        np.testing.assert_allclose(found.parameters, [1, 1], atol=1e-3)
        assert found.value == pytest.approx(valley(found.parameters[None])[0])


def test_searches_pass_over_local_minima_and_keep_to_bounds(xp):
    np.testing.assert_allclose(xp.run(fit.grid_search, egg_box, BOUNDS).parameters, 1.3, atol=1e-6)
    np.testing.assert_allclose(xp.run(fit.line_search, egg_box, (0, 0), BOUNDS).parameters, 1.3, atol=1e-6)
    assert fit.grid_search(lambda p: p[:, 0], (2, 3)).parameters.tolist() == [2]


def test_a_given_gradient_is_used_and_nan_is_avoided():
    asked = []

    def slope(p):
        asked.append(p)
        return 1 - 2 / p

    found = fit.gradient_descent(lambda p: (p - 2 * np.log(p)).sum(1), [9.0], gradient=slope)
    assert asked and found.parameters[0] == pytest.approx(2)
    with pytest.raises(xpcv.FitError, match="not finite"):
        fit.grid_search(lambda p: np.nan * p[:, 0], BOUNDS)
    with pytest.raises(ValueError, match="must map"):
        fit.grid_search(lambda p: p.sum(), BOUNDS)
    with pytest.raises(ValueError, match="line_search"):
        fit.grid_search(valley, [(0, 1)] * 30)
