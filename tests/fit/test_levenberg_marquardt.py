import numpy as np

from xpcv.fit._levenberg_marquardt import damped, levenberg_marquardt
from xpcv.geometry._matrices import solve


def rosenbrock(point):
    def residuals(p):
        return np.array([10 * (p[1] - p[0] ** 2), 1 - p[0]])

    def step(damping):
        jacobian = np.array([[-20 * point[0], 10], [-1, 0]])
        trial = point - solve(damped(jacobian.T @ jacobian, damping), jacobian.T @ residuals(point))
        return trial, residuals(trial) @ residuals(trial)

    return residuals(point) @ residuals(point), step


def test_it_follows_a_valley_where_full_steps_overshoot():
    start = np.array([-1.2, 1])
    cost, step = rosenbrock(start)
    assert step(0)[1] > cost
    found, iterations = levenberg_marquardt(rosenbrock, start)
    np.testing.assert_allclose(found, 1, atol=1e-9)
    assert iterations < 50


def test_steps_that_fail_leave_the_state():
    assert levenberg_marquardt(lambda state: (1.0, lambda damping: ("moved", np.nan)), "start") == (
        "start",
        1,
    )


def test_a_singular_system_neither_raises_nor_looks_solved(xp):
    assert not np.isfinite(xp.run(solve, np.ones((2, 2)), np.eye(2))).any()
