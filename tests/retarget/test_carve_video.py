import itertools

import numpy as np
import pytest

from tests.retarget.test_carve import scene
from xpcv import retarget


@pytest.mark.only("numpy", "portable", "cupy")
def test_video_keeps_the_mover_and_does_not_flicker(xp):
    rng = np.random.default_rng(0)
    clip = np.stack([scene(4 + t, (24, 60)) for t in range(12)]).astype(np.float32)
    clip = np.where(clip < 100, rng.uniform(0, 20, (24, 60)), clip) + rng.uniform(0, 2, clip.shape)
    carved = xp.run(retarget.carve_video, clip, (24, 45))
    alone = xp.run(retarget.carve, clip, (24, 45))
    assert ((carved >= 100).sum(axis=(1, 2)) == 36).all()
    flicker, of_alone = ((np.abs(np.diff(each[:, 14:], axis=0)) > 2).mean() for each in (carved, alone))
    assert flicker < 0.01 and of_alone > 0.1


def test_video_streams():
    endless = retarget.carve_video(itertools.repeat(scene()), (18, 25))
    first, second = itertools.islice(endless, 2)
    assert first.shape == (18, 25) and (first == second).all()


def test_video_takes_has_alpha():
    frame = np.full((6, 12, 4), 255, np.uint8)
    frame[:, 4:8, :3], frame[:, 4:8, 3] = np.random.default_rng(0).integers(0, 255, (6, 4, 3)), 0
    frame[:, :4, :3] = frame[:, 8:, :3] = 0
    frame[:, :4, 0] = frame[:, 8:, 0] = 9 * np.arange(4)
    hidden, data = (retarget.carve_video([frame], (6, 10), has_alpha=each)[0] for each in (True, False))
    assert (hidden[..., 3] == 0).sum() < (data[..., 3] == 0).sum() == 24
