import numpy as np

from tests.ops.registry import case
from xpcv.camera.lens import distorted_grid


@case(distorted_grid, examples=6)
def lenses(make):
    inner = np.array([[60, 0.5, 30], [0, 62, 20], [0, 0, 1]])
    backward = np.linalg.inv(inner) + make.rng.normal(0, 1e-3, (3, 3))
    coefficients = make.rng.normal(0, [0.4, 0.05, 0.01, 0.01, 0.01])
    return backward, coefficients, inner, make.shape(8)[1:], np.dtype("f4")
