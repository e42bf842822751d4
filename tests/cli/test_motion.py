from pathlib import Path

import numpy as np
import pytest

from tests.shared.support import photo
from xpcv import io


def test_flow_is_written_drawn_and_scored(command):
    io.write("a.png", photo()[:, 2:])
    io.write("b.png", photo()[:, :-2])
    io.write_flow("truth.flo", np.full((128, 126, 2), (2, 0)))
    result = command("flow", "a.png", "b.png", "-o", "out.flo", "--truth", "truth.flo", "--json").json
    assert result["endpoint_error"] < 0.05 and result["mean"] == pytest.approx([2, 0], abs=0.05)
    assert io.read_flow("out.flo")[60, 60] == pytest.approx([2, 0], abs=0.05)
    assert command("flow", "a.png", "b.png", "-o", "out.png", "--method", "lucas_kanade").status == 0
    assert io.read("out.png")[60, 60, 0] == 255 > 60 > io.read("out.png")[60, 60, 1]
    assert command("flow", "a.png", "b.png", "-o", "b.png").status == 1


def test_stabilize_takes_folders_and_videos(command):
    frames = [photo()[10:110, x : x + 100] for x in (10, 14, 9, 13, 10)]
    frames[2] = 0 * frames[2]
    io.write_frames("clip", frames, names=[f"shot{i}.jpg" for i in range(5)])
    result = command("stabilize", "clip", "-o", "steady", "--json").json
    assert (result["frames"], result["bridged"]) == (5, [2]) and Path("steady/shot4.png").exists()
    io.write_frames("clip.mp4", frames, fps=12)
    assert command("stabilize", "clip.mp4", "-o", "steady.mp4").status == 0
    assert io.read_frames("steady.mp4").fps == 12 and len(list(io.read_frames("steady.mp4"))) == 5
    assert command("stabilize", "clip.mp4", "-o", "clip.mp4").status == 1
    assert "missing.mp4" in command("stabilize", "missing.mp4", "-o", "out.mp4").errors[0]
