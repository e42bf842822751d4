from pathlib import Path

import pytest

from tests.edges.test_structured_forest import IMAGES, LABELS
from xpcv import io


@pytest.fixture
def folders(command):
    for name, arrays in (("photos", IMAGES), ("truths", LABELS)):
        Path(name).mkdir()
        for index, array in enumerate(arrays[:3]):
            io.write(f"{name}/{index}.png", array)


@pytest.mark.parametrize("method", ["forest", "patches"])
def test_train_detect_and_evaluate(command, folders, method):
    assert (
        command(
            "train",
            "photos",
            "--truths",
            "truths",
            "-o",
            "m.npz",
            "--method",
            method,
            "--trees",
            2,
            "--patches",
            2000,
        ).status
        == 0
    )
    assert sorted(path.name for path in Path().iterdir()) == ["m.npz", "photos", "truths"]
    scores = command(
        "evaluate", "photos", "--truths", "truths", "--model", "m.npz", "-o", "curve.png", "--json"
    ).json
    assert scores["ods"] > 0.4 and len(scores["recall"]) == 99 and io.read("curve.png").ndim == 3
    assert command("edges", "photos", "--model", "m.npz", "-o", "maps").status == 0
    assert command("evaluate", "maps", "--maps", "--truths", "truths", "--json").json["ods"] == pytest.approx(
        scores["ods"], abs=0.02
    )


def test_missing_annotations_and_foreign_models_are_named(command, folders):
    Path("truths/1.png").unlink()
    assert "1.png has no annotation" in command("evaluate", "photos", "--truths", "truths").errors[0]
    assert "0.png" in command("edges", "photos", "--model", "photos/0.png").errors[0]
    assert command("edges", "photos/0.png", "--method", "forest", "--json").json["edge_pixels"] > 0
