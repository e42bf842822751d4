"""Models from noisy points or matches.

A model is a class of `xpcv.geometry`, or your own `Model`. Shapes take one (N, D) array of points;
transforms and `Fundamental` take the source's and the destination's.
"""

from xpcv.fit.closest import icp
from xpcv.fit.consensus import ransac, ransac_many
from xpcv.fit.estimator import Model
from xpcv.fit.hypotheses import ransac_iterations
from xpcv.fit.regression import least_squares, robust
from xpcv.fit.result import Fit
from xpcv.fit.searches import Minimum, gradient_descent, grid_search, line_search

__all__ = [
    "Fit",
    "Minimum",
    "Model",
    "gradient_descent",
    "grid_search",
    "icp",
    "least_squares",
    "line_search",
    "ransac",
    "ransac_iterations",
    "ransac_many",
    "robust",
]
