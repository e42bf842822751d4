"""What the fitting loops ask of a model. They know no geometry, so a new model is one `Estimator`."""

import abc
import math
from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import namespace, to_numpy
from xpcv.backend.dispatch import op
from xpcv.backend.models import LocalOptimization, Tolerances
from xpcv.fit._normalization import EXTENT, Normalization

TOLERANCES = Tolerances(min_area=1e-9, min_variance=1e-12, penalty=100.0, ridge=1e-11)
LOCAL_OPTIMIZATION = LocalOptimization(
    leniency=2.0, candidates=3, shrinking=(6.0, 3.0, 1.5, 1.0), softness=4.0, resolution=1 / 64
)
# Points are too thin in a direction whose variance is below both this multiple of the noise's and this
# fraction of the largest.
_THIN_NOISE, _THIN_FRACTION = 3.0, 1e-3


class SearchOptions(NamedTuple):
    """How RANSAC searches. It need not be sure of finding a model with fewer than `min_inliers`."""

    key: int
    confidence: float
    max_iterations: int
    min_inliers: float = 0
    sample_size: int | None = None
    optimization: LocalOptimization = LOCAL_OPTIMIZATION


class Support(NamedTuple):
    """A refitted (1, P) model, its (P,) copy on the host, and what the data say for it."""

    model: Array
    parameters: Array
    inliers: Array
    size: float
    # The outliers just beyond the threshold.
    nearby: float
    # The sum of the inliers' squared residuals.
    squares: float
    # A threshold that would have done as well.
    precision: float
    # The inliers that are distinct in every image.
    distinct: float
    # The fraction of triangles of inlying matches that are lower than the precision.
    slivers: float


class Weighting(NamedTuple):
    """The (N,) weights of rows, how many are above zero, and their sum."""

    weights: Array
    rows: int
    total: float


class Hypothesis(NamedTuple):
    """A (1, P) model or None, its MSAC score and inlier count, and the iterations that it took."""

    model: Array | None = None
    score: float = 0.0
    inliers: int = 0
    iterations: int = 0
    support: Support | None = None

    def loses_to(self, score: float) -> bool:
        return score > self.score + LOCAL_OPTIMIZATION.resolution


class Estimator(abc.ABC):
    """A model as the loops see it: data are the rows of one (N, W) array, and models the rows of (M, P).

    A model that the data do not determine is a row of NaN. Only the abstract methods are required.
    """

    name: str
    # The rows that determine a model, those that `solve` needs, and the models that one sample can give.
    sample_size: int
    min_points: int
    solutions = 1
    # The most samples to draw for each iteration, if `solve_minimal` rejects many.
    draws = 1
    # The samples in RANSAC's first round: enough for half outliers.
    first_round = 128
    # With fewer rows, one outlier can bend the model and still fit, so the first round is a size larger.
    few_rows = 0
    # A row is this many points, of so many dimensions; and whether they must share one unit of length.
    sides = 1
    dimensions = 2
    shared_unit = False
    # The dimensions of a residual, and those that the points must span.
    codimension = 1
    span = 0
    # Whether `improve` only takes a step, and so must be repeated.
    iterative = False
    # In the final refit, a row has the weight 1 / (1 + softness r² / threshold²).
    softness = 0.0
    # The default threshold of matches between images. Without one, it follows the noise.
    threshold_in_pixels: float | None = None
    # The greatest fraction of the data's extent, in each dimension, that may lie within the rms of a robust
    # fit. It is below what outliers alone give, which is less for models that can bend to them.
    max_spread = math.inf
    is_builtin = True

    # For kernels: see `KernelModel`.
    kind: int | None = None
    variant = 0
    parameters = 0
    tolerances = TOLERANCES
    plane: Array | None = None

    @abc.abstractmethod
    def solve(self, points: Array, weights: Array) -> Array:
        """Closed-form fits to (M or 1, N, W) points under (M, N) weights."""

    @abc.abstractmethod
    def squared_residuals(self, models: Array, points: Array) -> Array:
        """(M, N)"""

    @abc.abstractmethod
    def build(self, model: Array, normalizations: list[Normalization]) -> object:
        """What the caller gets for one row, in the caller's coordinates. A built-in model is on the host."""

    def solve_minimal(self, samples: Array) -> Array:
        """(M · solutions, P) models through (M, sample_size, W) samples."""
        return self.solve(samples, namespace(samples).ones_like(samples[..., 0]))

    def improve(self, models: Array, points: Array, weights: Array) -> Array:
        """Models with a lower weighted sum of squared residuals."""
        return self.solve(points[None, ...], weights)

    def restore(self, models: Array) -> Array:
        """The valid models nearest to rows that a step has moved."""
        return models

    def resolve_degeneracy(
        self, points: Array, best: Hypothesis, threshold: float, options: SearchOptions
    ) -> Hypothesis | str:
        """The search's result, a better one if degenerate samples misled it, or the reason for none."""
        return best

    def is_degenerate(
        self, points: Array, support: Support, threshold: float, options: SearchOptions
    ) -> bool:
        """Whether the inliers of RANSAC fit the model and still do not determine it."""
        return self.is_too_thin(points, support.inliers, support.squares / support.size)

    def find_simpler_model(self, points: Array, weighting: Weighting, mean_square: float) -> str | None:
        """The reason to refuse a least-squares fit, if a simpler model explains the points as well."""
        return None

    def is_too_thin(self, points: Array, weights: Array, mean_square: float) -> bool:
        """Whether, in a direction that the model needs, the points spread no more than their noise."""
        if self.span < 2:
            return False
        variances = principal_variances(points, weights, self.dimensions).tolist()
        thin = min(_THIN_NOISE * mean_square, _THIN_FRACTION * variances[-1])
        return bool(variances[-self.span] < max(thin, TOLERANCES.min_variance * variances[-1]))

    def fraction_within(self, distance: float) -> float:
        """How much of the data's extent lies within a distance of a model that runs straight across it."""
        return (3.0, math.pi, 4.2)[self.codimension - 1] * (distance / EXTENT) ** self.codimension

    def min_inlier_fraction(self, precision: float) -> float:
        """What outliers alone can give a model that bends to them."""
        return 0.0

    @property
    def noun(self) -> str:
        return "matches" if self.sides == 2 else "points"


def finite(values: Array) -> Array:
    """With zero for NaN and infinity, on which some solvers raise."""
    xp = namespace(values)
    return xp.where(xp.isfinite(values), values, 0.0)


def moments(points: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted (M, W) means and (M, W, W) covariances of (M or 1, N, W) points."""
    xp = namespace(points)
    fractions = (weights / xp.sum(weights, axis=-1, keepdims=True))[..., None]
    mean = fractions.mT @ points
    offsets = points - mean
    return mean[..., 0, :], finite((fractions * offsets).mT @ offsets)


@op("estimator")
def principal_variances(points: Array, weights: Array, size: int) -> Array:
    """Those of the last `size` columns, ascending and on the host. The weights may be bools."""
    xp = namespace(points)
    covariance = to_numpy(moments(points[:, -size:], xp.astype(weights, xp.float64, copy=False))[1])
    return namespace(covariance).linalg.eigvalsh(covariance)


def spans(variances: Array, dimensions: int) -> Array:
    """Whether points with these ascending principal variances span `dimensions`, beyond rounding errors."""
    floor = TOLERANCES.min_variance
    return variances[..., -dimensions] > floor * (variances[..., -1] + floor)
