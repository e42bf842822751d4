import numpy as np

from tests.shared import scenes
from tests.shared.ops import case
from tests.shared.support import assert_same
from xpcv import geometry
from xpcv.fit import _icp_loop as icp_loop
from xpcv.fit import _normals as normals
from xpcv.fit import _ransac_loop as loop
from xpcv.fit import _significance as significance
from xpcv.fit._ellipse import ellipse_equations
from xpcv.fit._estimator import LOCAL_OPTIMIZATION, principal_variances
from xpcv.fit._flats import fit_line
from xpcv.fit._fundamental import ParallaxEstimator, tally_parallax
from xpcv.fit._losses import LOSSES
from xpcv.fit._normalization import normalize_points
from xpcv.fit._problem import pose_problem
from xpcv.fit._register_clouds import angle_histograms, wide_neighborhoods
from xpcv.fit._voxels import centroids
from xpcv.fit._weighted import fit_weighted, least_median, solve_weighted, weigh_errors
from xpcv.geometry import _kdtree as kdtree

TURN = geometry.Rigid.from_parts(angle=0.4, translation=(9, -30))
# Half the examples are homographies and fundamental matrices.
EXAMPLES = 26


def shape_or_affine(which, count, rng):
    x, y = rng.uniform(0, 50, (2, count))
    if which < 2:
        return geometry.Line, [scenes.noisy_line(4 * count)], ("perpendicular", "vertical")[which]
    if which < 4:
        plane = scenes.spoil(rng, np.c_[x, y, 0.3 * x - y], 0.1, 5)
        return geometry.Plane, [plane], ("perpendicular", "vertical")[which - 2]
    if which == 4:
        return geometry.Circle, [scenes.spoil(rng, 30 * np.c_[np.cos(x), np.sin(x)], 0.1, 5)]
    kind = (geometry.Translation, geometry.Rigid, geometry.Similarity, geometry.Affine)[which % 4]
    truth = TURN if which < 9 else scenes.MOTION
    if kind is geometry.Translation:
        truth = kind.from_parts(translation=truth.translation)
    return kind, scenes.matches(truth, count, outliers=5)


def posed(make, count=None):
    """Rows, their estimator and some hypotheses, best first, for every kind of model in turn."""
    count, seed = count or make.choice(17, 33, 70, 300), make.example
    if seed % 2:
        given = shape_or_affine(seed // 2, count, make.rng)
    elif seed % 4:
        given = geometry.Fundamental, scenes.two_views(count, outliers=count // 8, seed=seed)
    else:
        given = geometry.Homography, scenes.matches(count=count, outliers=count // 4, seed=seed)
    estimator, points, _ = pose_problem(*given)
    with np.errstate(all="ignore"):
        models = loop.propose_models.body(points, estimator, seed, 0, 40, estimator.sample_size)
        scores = loop.score_models.body(points, estimator, models, 0.02)[:, 0]
    return points, estimator, models[np.argsort(-scores)]


def same_models(got, expected):
    """But for their signs, and the odd sample that is nearly degenerate."""
    signs = np.sign(np.sum(got * expected, axis=1, keepdims=True))
    assert np.isfinite(expected).any()
    assert np.isclose(got * signs, expected, atol=1e-6).sum() >= 0.98 * np.isfinite(expected).sum()
    assert (np.isnan(got) == np.isnan(expected)).mean() >= 0.98


def same_scores(got, expected):
    np.testing.assert_allclose(got[:, 0], expected[:, 0], atol=0.01)
    np.testing.assert_allclose(got[:, 1], expected[:, 1], atol=1)


@case(loop.propose_models, compare=same_models, examples=EXAMPLES)
def samples(make):
    points, estimator, _ = posed(make)
    key, first = int(make.rng.integers(2**32)), make.choice(0, 999, 2**32 - 99)
    return points, estimator, key, first, 70, estimator.sample_size


@case(loop.score_models, compare=same_scores, examples=EXAMPLES)
def scores(make):
    return *posed(make, 1100 if make.example < 2 else None), make.choice(0.01, 0.1)


case(loop.score_errors, examples=2)(lambda make: (make.values((9, 130), np.float64, holes=True), 9.0))


@case(loop.refine_models, compare=same_models, examples=EXAMPLES)
def refits(make):
    points, estimator, models = posed(make, 10_500 if make.example in (0, 9) else None)
    return points, estimator, models[[0, 1, 39]], (0.08, 0.02, 0.02), make.choice(0.0, 4.0)


def same_support(got, expected):
    assert_same(got[0], expected[0])
    same_models(got[1][None, :-8], expected[1][None, :-8])
    np.testing.assert_allclose(got[1][-8:], expected[1][-8:], rtol=1e-6)


@case(significance.refit_with_support, compare=same_support, examples=EXAMPLES)
def supports(make):
    points, estimator, models = posed(make)
    options = significance.refit_options(estimator.iterative, make.choice(0.0, 4.0), estimator.sides)
    points = np.concatenate([points, points[:5]])
    return points, estimator, models[:1], make.choice(0.01, 0.3), options, np.array([7.0, 8])


def same_winner(got, expected):
    same_models(got[0], expected[0])
    np.testing.assert_allclose(got[1], expected[1], atol=0.01 if got[1].ndim else 0, rtol=1e-5)


@case(significance.follow_noise, compare=same_winner, examples=12)
def noises(make):
    points, estimator, models = posed(make)
    return points, estimator, models[:1], 0.04, significance.noise_options(estimator)


@case(normalize_points)
def rows(make):
    count, size = 10_500 if make.example == 9 else make.choice(1, 3, 70, 300), make.choice(2, 3)
    first, second = make.values((2, count, size), np.float64)
    first[make.rng.random(count) < make.choice(0, 0.95)] = 7
    return first, make.each(None, second), make.choice(True, False), count // 64 + 1, 0.1, 2.0


@case(loop.run_round, compare=same_winner, examples=EXAMPLES)
def rounds(make):
    (points, estimator, models), optimization = posed(make), LOCAL_OPTIMIZATION
    if make.example == 4:
        estimator, optimization = (
            ParallaxEstimator(models[:1] + 1e-4),  # through no match, or its parallax is a rounding error
            optimization._replace(candidates=1, shrinking=()),
        )
    return points, estimator, 12345, make.choice(0, 128), 50, estimator.sample_size, 0.01, optimization


@case(loop.squared_errors, examples=EXAMPLES)
def errors(make):
    points, estimator, models = posed(make)
    return points, estimator, models[:1], 0.5


def row_weights(make, points, estimator, models):
    return make.rng.random(len(points)) * (loop.squared_errors.body(points, estimator, models[:1], 1) < 0.01)


@case(solve_weighted, compare=same_models, examples=EXAMPLES)
def solved(make):
    points, estimator, models = posed(make)
    return points, estimator, row_weights(make, points, estimator, models)


def same_fit(got, expected):
    same_models(got[0], expected[0])
    np.testing.assert_allclose(got[1], expected[1], rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(got[2], expected[2], rtol=1e-5)


@case(fit_weighted, compare=same_fit, examples=2 * EXAMPLES)
def fitted(make):
    improves, make.example = divmod(make.example, EXAMPLES)
    points, estimator, models = posed(make)
    weights = row_weights(make, points, estimator, models)
    return points, estimator, weights, models[:1] if improves else None, 0.5


def same_numbers(got, expected):
    for pair in zip(got, expected, strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-20)


@case(weigh_errors, compare=same_numbers, examples=8)
def weighed(make):
    errors = np.r_[0, make.rng.normal(size=37) ** 2]
    return errors, make.rng.random(38), make.each(*LOSSES), 0.7, make.example < 4


@case(least_median, compare=same_numbers, examples=EXAMPLES)
def medians(make):
    points, estimator, models = posed(make)
    points = np.concatenate([points, points[:9]])
    models = models[
        np.unique(abs(models).round(6), axis=0, return_index=True)[1]
    ]  # twins tie but for rounding
    return points, estimator, models, len(points) * make.choice(6, 9) // 10, make.choice(1e-4, 1e200, 1e200)


case(fit_line, examples=4)(
    lambda make: (make.rng.normal(size=(33, 2)) @ make.rng.normal(size=(2, 2)) + 9, 1.0)
)


@case(principal_variances, examples=4)
def spreads(make):
    return make.rng.normal(size=(30, 6)), make.choice(make.rng.random(30), make.mask((30,))), make.each(2, 3)


@case(tally_parallax, examples=4)
def parallaxes(make):
    make.example *= 2
    points, _, models = posed(make)
    return points, models[:1], make.rng.random(len(points)) / 3, 0.04, 2.0, 2e-5, (2.0, 6.0)


@case(icp_loop.step_onto_planes, examples=4)
def matched(make):
    targets, normals = make.rng.normal(size=(90, 3)), make.rng.normal(0, (1, 1, 1, 0.1), (90, 4))
    count = make.each(90, 700)
    rows, owners = (make.rng.integers(90, size=size, dtype=np.int32) for size in (count, 90))
    moved = targets[rows] + make.rng.normal(0, 0.1, (count, 3))
    generators = icp_loop.flat_generators(moved, make.example, 3)
    return (
        moved,
        rows,
        make.rng.random(count),
        targets,
        normals,
        owners,
        generators,
        "geman_mcclure",
        (0.5, 0.25, 0.1),
        0.8,
        1e-10,
    )


@case(icp_loop.probe_motion, examples=3)
def stepped(make):
    step = np.eye(4)
    step[:3] += make.rng.normal(0, 0.1, (3, 4))
    return make.rng.normal(size=(make.each(3, 32, 99), 3)), step, make.rng.normal(0, 0.1, (32, 3))


def slab(make, count):
    return make.values((count, 3), np.float64) * (1, 1, 0.2)


@case(normals.fit_normals, examples=4)
def patches(make):
    return slab(make, 99), make.rng.integers(99, size=(40, 10), dtype=np.int32)


@case(normals.fit_leaf_normals, examples=4)
def leaves(make):
    count = make.each(16, 31, 64, 203)
    leaves, rows, *_ = kdtree.build_tree.body(kdtree.as_searchable(slab(make, count)))
    return leaves, rows[:count], 3


@case(wide_neighborhoods, examples=2)
def scattered_points(make):
    return make.values((make.each(64, 150), 3)), 4


@case(angle_histograms, examples=2)
def oriented_points(make):
    normals = make.rng.normal(size=(70, 4)).astype(np.float32)
    normals /= np.linalg.norm(normals[:, :3], axis=1, keepdims=True)
    return make.values((70, 3)), normals, make.rng.integers(0, 70, (70, 9), np.int32), 11


@case(centroids, examples=6)
def cells(make):
    points = make.rng.normal(0, 2, (make.each(300, 1, 40), make.each(3, 2))).round(1)
    return points + make.choice(0, 1e6), make.choice(0.5, 3.0)


@case(ellipse_equations, examples=2)
def ellipse_sums(make):
    models, angles = make.rng.uniform(0.5, 2, (3, 5)), make.rng.uniform(-3, 3, (3, 20))
    feet = make.rng.normal(size=(3, 20)), np.cos(angles), np.sin(angles)
    return models, feet, make.rng.random((make.each(3, 1), 20))
