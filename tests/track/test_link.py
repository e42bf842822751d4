import numpy as np
import pytest

from xpcv import track


def fraction_of_changed_ids(xp, speed, diffusion):
    rng = np.random.default_rng(0)
    xy, heading, frames, truths = rng.uniform(0, 500, (150, 2)), rng.uniform(0, 7, 150), [], []
    for _ in range(40):
        heading += rng.normal(0, 0.05, 150)
        xy = (
            xy
            + speed * np.column_stack([np.cos(heading), np.sin(heading)])
            + rng.normal(0, diffusion, xy.shape)
        )
        truths.append(rng.permutation(np.flatnonzero(rng.random(150) > 0.04)))
        frames.append(xy[truths[-1]] + rng.normal(0, 0.3, (len(truths[-1]), 2)))
    last, changed = np.full(150, -1), []
    for ids, truth in zip(xp.run(lambda *f: track.link(f, max_distance=10), *frames), truths, strict=True):
        assert len(set(ids)) == len(ids)
        changed += list((last[truth] != ids)[last[truth] >= 0])
        last[truth] = ids
    return np.mean(changed)


def test_particles_that_cross_keep_their_ids(xp):
    assert fraction_of_changed_ids(xp, 6, 0) < 0.003


def test_particles_that_diffuse_are_not_extrapolated(xp):
    assert fraction_of_changed_ids(xp, 0, 1) < 0.005


@pytest.mark.parametrize(("gap", "expected"), [(2, 0), (3, 1)])
def test_a_track_waits_for_max_gap_frames(gap, expected):
    frames = [[(0, 0)], [(2, 0)], *[[]] * gap, [(4 + 2 * gap, 0)]]
    assert track.link(frames, max_distance=3)[-1].tolist() == [expected]


def test_max_distance_is_the_limit_even_for_a_sharp_turn():
    straight = [[(3.0 * t, 0)] for t in range(20)]
    last = [track.link([*straight, [(57 - back, 0)]], max_distance=4)[-1][0] for back in (3.9, 4.1)]
    assert last == [0, 1]


def test_boxes_at_one_place_are_told_apart_by_size():
    small, large = (8, 8, 12, 12), (0, 0, 20, 20)
    assert track.link([[small, large], [large, small]], max_distance=5)[1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [([[(0, 0)], [(0, 0, 1, 1)]], "all points or all boxes"), ([[(0, 0)], [(np.nan, 0)]], "frame 1")],
)
def test_mistakes_are_named(frames, cause):
    with pytest.raises(ValueError, match=cause):
        track.link(frames, max_distance=1)
