"""Launches and syncs cost the host far more than small kernels cost a GPU, so each call has a budget."""

import hostcupy
import numpy as np
import pytest

import xpcv
from tests.hostcupy.workloads import MAIN_CALLS, warm_counts
from tests.shared.contracts import entries, paired

pytestmark = pytest.mark.only("cupy")


def assert_within(counts, budget):
    assert budget is not None, f"no budget is entered; it takes {counts.launches, counts.syncs}"
    assert counts.launches <= budget[0] and counts.syncs <= budget[1], (counts.launches, counts.syncs, counts)


@entries()
def test_every_function_keeps_its_budget(xp, entry):
    assert_within(warm_counts(entry, *xp.put(entry.inputs())), entry.budget)


@entries(lambda entry: entry.whole_batch and entry.batches)
def test_a_batch_takes_no_more_than_one_image(xp, entry):
    single = warm_counts(entry, *xp.put(entry.inputs()))
    batch = warm_counts(entry, *xp.put(paired(entry.inputs())[1]))
    own = [
        sum(n for name, n in each.launch.items() if not name.startswith("cupy")) for each in (single, batch)
    ]
    assert own[1] == own[0] and batch.syncs <= entry.budget[1]


@entries(lambda entry: entry.name in ("hough.circles", "hough.generalized", "hough.segments"))
def test_a_ragged_search_takes_a_batch_whole(xp, entry):
    two = paired(entry.inputs())[1]
    counts = [warm_counts(entry, *xp.put(each)) for each in (two, [np.concatenate([x] * 3) for x in two])]
    own = [sum(n for name, n in each.launch.items() if not name.startswith("cupy")) for each in counts]
    assert own[1] == own[0] and counts[1].syncs == counts[0].syncs


@pytest.mark.parametrize("name", MAIN_CALLS)
def test_main_calls_keep_their_budgets_at_1080p(xp, name):
    call, inputs, budget = MAIN_CALLS[name]
    counts = warm_counts(call, *xp.put(inputs()))
    assert_within(counts, budget)
    assert budget[1] or not counts.upload


def _with_alpha(inputs):
    return [np.dstack([x, np.full_like(x[..., :1], 255)]) if x.shape[2:] == (3,) else x for x in inputs]


@entries(lambda entry: entry.name.startswith(("filters.", "transform.", "edges.canny", "features.corners")))
def test_judging_alpha_never_waits(xp, entry):
    plain, counts = (
        warm_counts(entry, *xp.put(each)) for each in (entry.inputs(), _with_alpha(entry.inputs()))
    )
    assert counts.syncs == plain.syncs and counts.upload.total() == plain.upload.total()


@entries(
    lambda entry: (
        entry.name.startswith(("transform.warp", "transform.re", "filters.median"))
        or entry.name == "features.harris"
    )
)
def test_judging_alpha_takes_two_launches(xp, entry):
    counts = warm_counts(entry, *xp.put(_with_alpha(entry.inputs())))
    assert_within(counts, (entry.budget[0] + 2, entry.budget[1]))


def in_a_video_loop(entry):
    topic, name = entry.name.split(".")
    warps = name in ("warp", "coverage", "rotate", "remap", "resize", "pyramid")
    return (
        topic == "filters"
        or warps
        or name in ("to_gray", "canny", "lucas_kanade", "horn_schunck")
        or (entry.name == "flow.robust")
    )


@entries(in_a_video_loop)
def test_a_cuda_graph_can_capture_it(xp, entry):
    counts = warm_counts(entry, *xp.put(entry.inputs()))
    assert not (counts.sync or counts.upload or counts.download or counts.library), counts


def test_a_whole_result_comes_to_the_host_with_one_wait(xp):
    lines = xpcv.hough.Lines(np.arange(3.0), np.ones(3), np.arange(3))
    placed = xp.put(lines)
    with hostcupy.counting() as counts:
        fetched = xpcv.backend.to_numpy(placed)
    assert (
        counts.syncs == 1 and fetched.rho.tolist() == [0, 1, 2] and fetched.votes.dtype == lines.votes.dtype
    )
