import numpy as np
import pytest
import skimage.morphology
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import xpcv
from xpcv.backend.host.metrics.boundaries import _Comparison


@pytest.mark.parametrize("seed", range(8))
def test_matching_is_largest_and_thinning_is_guo_hall(seed):
    rng = np.random.default_rng(seed)
    found, truth = rng.random((30, 40)) < (0.05, 0.2, 0.6)[seed % 3], rng.random((30, 40)) < 0.1
    comparison = _Comparison(found, truth[None], 1, 2.5)
    alive, (owner,) = comparison.match(1)
    points = np.argwhere(found)
    np.testing.assert_array_equal(points[alive], np.argwhere(skimage.morphology.thin(found)))
    distances = cdist(np.argwhere(truth), points)
    allowed = (distances <= 2.5) & alive
    rows, columns = linear_sum_assignment(np.where(allowed, distances, 1e6))
    used = np.flatnonzero(owner >= 0)
    assert (
        len(set(owner[used])) == len(used) == allowed[rows, columns].sum()
        and allowed[owner[used], used].all()
    )
    # The found pixels that it uses allow a matching as short as the shortest of all.
    among_used = np.where(allowed, distances, 1e6)[:, used]
    shortest = distances[rows, columns][allowed[rows, columns]].sum()
    assert among_used[linear_sum_assignment(among_used)].sum() == pytest.approx(shortest, abs=0.2)


def test_scores_of_known_maps(xp):
    truths, strength = np.zeros((2, 100, 100), bool), np.zeros((100, 100))
    truths[:, 20, :] = truths[0, 60, :] = True
    strength[21, :], strength[60, :50], strength[80, :50] = 0.9, 0.6, 0.3
    scores = xp.run(xpcv.metrics.boundaries, [strength], [truths], thresholds=3)
    np.testing.assert_allclose(scores.precision, [0.75, 1, 1])
    np.testing.assert_allclose(scores.recall, [5 / 6, 5 / 6, 2 / 3])
    assert (scores.ods, scores.ois, scores.threshold) == pytest.approx((10 / 11, 10 / 11, 0.5))
    picture = xp.run(xpcv.draw.boundary_errors, strength, truths)
    assert picture[[21, 80, 60, 0], [5, 5, 90, 0]].argmax(axis=1).tolist() == [1, 2, 0, 0]


def test_matches_the_official_benchmark(data):
    folder = data / "bsds500" / "bench_example"
    files = sorted((folder / "png").iterdir())
    truths = [xpcv.io.read_annotations(folder / "groundTruth" / f"{file.stem}.mat") for file in files]
    scores = xpcv.metrics.boundaries([xpcv.io.read(file) / 255 for file in files], truths, thresholds=5)
    official = np.loadtxt(folder / "test_2" / "eval_bdry.txt")
    np.testing.assert_allclose([scores.ods, scores.ois, scores.ap], official[[3, 6, 7]], atol=0.002)


def test_curve_names_stay_text(tmp_path):
    pytest.importorskip("matplotlib").use("agg")
    scores = xpcv.metrics.boundaries([np.eye(9) / 2], [np.eye(9)], thresholds=3)
    axes = xpcv.draw.curve({r"_cost $\oops$": scores})
    axes.figure.savefig(tmp_path / "curve.png")
    assert axes.get_legend().get_texts()[0].get_text() == r"ODS 1.000  _cost $\oops$"


def test_bytes_are_not_taken_for_strengths():
    with pytest.raises(ValueError, match="255"):
        xpcv.metrics.boundaries([np.eye(9) * 200], [np.eye(9)])
