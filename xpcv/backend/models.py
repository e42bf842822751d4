"""What the kernels of `xpcv.fit` know of a model, and the options that its algorithms hand to them."""

from typing import Final, NamedTuple, Protocol

from xpcv._typing import Array

# The kinds of model that have kernels, in the order of `Kind` in cuda/fit/models.cuh.
HOMOGRAPHY: Final = 0
FUNDAMENTAL: Final = 1
FLAT: Final = 2
CIRCLE: Final = 3
AFFINE: Final = 4
# Below this threshold, residuals cannot be scored in float32.
MIN_FLOAT32_THRESHOLD: Final = 1e-4


class Tolerances(NamedTuple):
    """Guards against degenerate data, for points that are about 2 wide."""

    # Twice the area of the smallest triangle that a sample may hold.
    min_area: float
    # A variance this far below the largest is a rounding error.
    min_variance: float
    # Relative to the trace of normal equations: the penalty on a constraint, and the ridge.
    penalty: float
    ridge: float


class KernelModel(Protocol):
    """The part of an estimator that kernels read."""

    kind: int | None
    # 1 for a line or plane with vertical residuals; the generality of an affine transform.
    variant: int
    dimensions: int
    parameters: int
    sample_size: int
    solutions: int
    tolerances: Tolerances
    # A homography that a fundamental matrix must agree with.
    plane: Array | None

    def __hash__(self) -> int:
        """By identity, so that kernels can keep what they make of it."""


class LocalOptimization(NamedTuple):
    """What becomes of a round's hypotheses. Lengths are multiples of the threshold."""

    # They are ranked under this threshold, since a model through a few noisy points is rough.
    leniency: float
    # So many of the best are refitted under each of these thresholds, with weights 1 / (1 + softness r²).
    candidates: int
    shrinking: tuple[float, ...]
    softness: float
    # Scores are rounded to this, so that those which only rounding errors part are ties.
    resolution: float


class RefitOptions(NamedTuple):
    """How the best model is refitted, and its support measured."""

    # Passes of so many steps repeat until the last step changes no inlier.
    steps: int
    max_passes: int
    softness: float
    # The density of outliers is measured out to this many thresholds.
    surroundings: float
    # The precision is this multiple of the largest inlier's residual, plus this fraction of the threshold.
    precision_factor: float
    min_precision: float
    # Points are duplicates within cells of this many precisions, on a grid shifted by a fraction of one.
    cell_size: float
    cell_shift: float
    # How many triangles of inliers are tested for collinearity.
    triangles: int


class NoiseOptions(NamedTuple):
    """How a threshold follows the noise: it becomes `factor` times the median residual near the model."""

    steps: int
    # In thresholds, how far "near" is; and how many points must be there.
    radius: float
    min_points: int
    factor: float
    min_threshold: float
    max_threshold: float


# Where the fold of a lens has no closed form, it is sought at this many angles from the axis.
FOLD_ANGLES: Final = 512
