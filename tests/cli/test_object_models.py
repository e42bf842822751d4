from pathlib import Path

import pytest

import xpcv
from tests.detect.scenes import SAVED, scene
from tests.shared.support import photo


@pytest.fixture
def labelled(command):
    Path("photos").mkdir()
    lines = ["image,x0,y0,x1,y1"]
    for seed in range(6):
        image, boxes = scene(seed)
        xpcv.io.write(f"photos/{seed}.png", image)
        lines.append(f"{seed}.png," + ",".join(map(str, boxes[0])))
    Path("boxes.csv").write_text("\n".join(lines))


def test_from_a_folder_and_a_table_to_a_detector(command, labelled):
    xpcv.io.write("empty.png", photo("camera"))
    Path("empty.csv").write_text("image\nempty.png\n")
    training = command(
        "train", "photos", "--truths", "boxes.csv", "--negatives", "empty.csv", "-o", "m.npz", "--json"
    )
    assert training.json == {"output": "m.npz", "images": 6, "objects": 6, "negatives": 1}
    scores = command(
        "evaluate", "photos", "--truths", "boxes.csv", "--model", "m.npz", "-o", "curve.png", "--json"
    )
    assert scores.json["ap"] == 1 and xpcv.io.read("curve.png").ndim == 3
    found = command("detect", "photos", "--model", "m.npz", "-o", "found", "--json").json
    assert xpcv.metrics.iou([found[2]["detections"][0]["box"]], scene(2)[1]) > 0.8
    assert (xpcv.io.read("found/2.png") == (255, 48, 48)).all(2).any()


def test_detect_reports_parts(command, labelled):
    found = command("detect", "photos/1.png", "--model", SAVED / "parts-1.npz", "--json").json
    assert len(found["detections"][0]["parts"]) == 2


@pytest.mark.parametrize(
    ("row", "cause"), [("9.png,1,1,30,50", "9.png"), ("1.png,0.1,0.1,0.4,0.9", "1.png; boxes are in pixels")]
)
def test_wrong_rows_are_named(command, labelled, row, cause):
    Path("boxes.csv").write_text(Path("boxes.csv").read_text() + "\n" + row)
    result = command("train", "photos", "--truths", "boxes.csv", "-o", "m.npz")
    assert result.status == 1 and cause in result.errors[0]


def test_unlisted_images_are_skipped_aloud(command, labelled):
    xpcv.io.write("photos/new.png", scene(9)[0])
    result = command("evaluate", "photos", "--truths", "boxes.csv", "--model", SAVED / "hog-1.npz", "--json")
    assert result.json["images"] == 6 and "skipping 1" in result.errors[0]
