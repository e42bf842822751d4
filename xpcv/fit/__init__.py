"""Models from noisy points or matches.

A model is a class of `xpcv.geometry`, or your own `Model`. Shapes take one (N, D) array of points;
transforms and `Fundamental` take the source's and the destination's.
"""

from xpcv.fit.consensus import ransac, ransac_many
from xpcv.fit.estimator import Model
from xpcv.fit.hypotheses import ransac_iterations
from xpcv.fit.regression import least_squares, robust
from xpcv.fit.result import Fit

__all__ = ["Fit", "Model", "least_squares", "ransac", "ransac_iterations", "ransac_many", "robust"]
