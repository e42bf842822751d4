import numpy as np

from tests.shared import scenes
from tests.shared.ops import case
from xpcv import geometry
from xpcv.fit import _degeneracy as degeneracy
from xpcv.fit import _icp_loop as alignment
from xpcv.fit import _normals as normals
from xpcv.fit import _ransac_loop as hypotheses
from xpcv.fit import _significance as support
from xpcv.fit._problem import normalize_rows, pose_problem
from xpcv.fit._projective import ParallaxEstimator
from xpcv.geometry import _kdtree as kdtree


def posed(make, kinds=2):
    """Rows, their estimator and some hypotheses, of the first `kinds` of these in turn."""
    count, seed = make.choice(17, 33, 70, 300), make.example
    model, *data = make.each(
        *[
            (geometry.Homography, *scenes.matches(count=count, outliers=count // 4, seed=seed)),
            (geometry.Fundamental, *scenes.two_views(count, outliers=count // 8, seed=seed)),
            (geometry.Line, scenes.noisy_line(4 * count)),
            (geometry.Plane, make.values((count, 3))),
            (geometry.Circle, make.values((count, 2))),
            (geometry.Rigid, *scenes.matches(scenes.MOTION, count, outliers=5)),
        ][:kinds]
    )
    estimator, points, _ = pose_problem(model, data)
    with np.errstate(all="ignore"):
        models = hypotheses.propose_models.body(points, estimator, seed, 0, 40, estimator.sample_size)
        gains = hypotheses.score_models.body(points, estimator, models, 0.02)[:, 0]
    return points, estimator, models[np.argsort(-gains)]


def same_models(got, expected):
    """But for their signs, and the odd sample that is nearly degenerate."""
    signs = np.sign(np.sum(got * expected, axis=1, keepdims=True))
    assert np.isfinite(expected).any()
    assert np.isclose(got * signs, expected, atol=1e-6).sum() >= 0.98 * np.isfinite(expected).sum()
    assert (np.isnan(got) == np.isnan(expected)).mean() >= 0.98


def same_scores(got, expected):
    np.testing.assert_allclose(got[:, 0], expected[:, 0], atol=0.01)
    np.testing.assert_allclose(got[:, 1], expected[:, 1], atol=1)


@case(hypotheses.propose_models, compare=same_models, examples=6)
def samples(make):
    points, estimator, _ = posed(make)
    return (
        points,
        estimator,
        int(make.rng.integers(2**32)),
        make.choice(0, 999, 2**32 - 99),
        70,
        estimator.sample_size,
    )


@case(hypotheses.score_models, compare=same_scores, examples=12)
def scores(make):
    return *posed(make, 6), make.choice(0.01, 0.1)


@case(hypotheses.refine_models, compare=same_models, examples=6)
def refits(make):
    points, estimator, models = posed(make)
    return points, estimator, models[[0, 1, 39]], (0.08, 0.02, 0.02), make.choice(0.0, 4.0)


@case(support.refit_with_support, examples=6)
def supports(make):
    points, estimator, models = posed(make)
    how = make.choice(0.01, 0.3), make.choice(1, 3), 4.0, 2
    return np.concatenate([points, points[:5]]), estimator, models[:1], *how


@case(normalize_rows)
def rows(make):
    sides = make.each(1, 2)
    points = make.values((make.choice(1, 3, 70, 300), sides * make.choice(2, 3)), np.float64)
    points[make.rng.random(len(points)) < make.choice(0, 0.95)] = 7
    return points, sides, make.choice(True, False)


def same_winner(got, expected):
    same_models(got[0], expected[0])
    np.testing.assert_allclose(got[1:], expected[1:], atol=0.01)


@case(hypotheses.search, compare=same_winner, examples=6)
def searches(make):
    points, estimator, models = posed(make)
    effort = hypotheses.Effort()
    if make.example == 4:
        estimator, effort = ParallaxEstimator(models[:1]), hypotheses.Effort(1.0, 1, ())
    return (
        points,
        estimator,
        0.01,
        hypotheses.Plan(12345, 0.999, make.choice(30, 200), effort=effort, rounds=(8, 3, 50)),
    )


@case(degeneracy.distances_to, examples=4)
def distances(make):
    points, estimator, models = posed(make)
    return points, estimator, models[:1]


@case(degeneracy.tally_parallax, examples=4)
def parallaxes(make):
    points, _, models = posed(make)
    return points, models[:1], make.rng.random(len(points)) / 3, 0.02


@case(alignment.step_onto_planes, examples=4)
def matched(make):
    targets, normals = make.rng.normal(size=(90, 3)), make.rng.normal(0, (1, 1, 1, 0.1), (90, 4))
    count = make.each(90, 700)
    rows, owners = (make.rng.integers(90, size=size, dtype=np.int32) for size in (count, 90))
    moved = targets[rows] + make.rng.normal(0, 0.1, (count, 3))
    ways = np.array(alignment._generators(make.example, 3))
    return moved, rows, make.rng.random(count), targets, normals, owners, ways, "geman_mcclure", 0.5, 0.8


@case(alignment.probe_motion, examples=3)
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
