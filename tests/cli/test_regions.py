import csv
from pathlib import Path

import numpy as np
import pytest
import skimage.data

from tests.shared.support import photo
from xpcv import io


def test_measure_writes_the_coins_as_csv(command):
    io.write("coins.png", skimage.data.coins())
    result = command(
        "measure", "coins.png", "-o", "a.csv", "--overlay", "a.png", "--pixel-size", 0.5, "--json"
    )
    table = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert len(table) == 24 and [float(row["area"]) for row in table] == [
        row["area"] for row in result.json["objects"]
    ]
    assert all(250 < float(row["area"]) < 850 for row in table) and io.read("a.png").shape == (303, 384, 3)
    assert command("measure", "coins.png", "--overlay", "coins.png").status == 1


def test_a_blank_picture_gives_a_header(command):
    io.write("blank.png", np.zeros((20, 20), np.uint8))
    assert command("measure", "blank.png", "-o", "a.csv").status == 0
    assert len(Path("a.csv").read_text().splitlines()) == 1


@pytest.mark.parametrize("method", ["superpixels", "felzenszwalb", "kmeans", "mean_shift", "agglomerative"])
def test_segment_writes_labels_that_measure_reads(command, method):
    io.write("photo.png", photo())
    count = command("segment", "photo.png", "-o", "a.png", "--method", method, "--labels", "--json").json[
        "regions"
    ]
    areas = [row["area"] for row in command("measure", "a.png", "--labels", "--json").json["objects"]]
    assert len(areas) == count > 1 and sum(areas) == 128 * 128


def test_segment_refuses_lossy_labels_and_idle_options(command):
    io.write("photo.png", photo())
    assert command("segment", "photo.png", "-o", "a.jpg").status == 0
    assert "exactly" in command("segment", "photo.png", "-o", "b.jpg", "--labels").errors[0]
    assert "does not apply" in command("segment", "photo.png", "--scale", 9).errors[0]


def test_carve_resizes_and_removes(command):
    image = photo() // 2
    image[40:50, 60:66] = 255
    io.write("photo.png", image)
    io.write("mask.jpg", image == 255)
    assert command("carve", "photo.png", "-o", "a.png", "--width", "75%", "--height", 130).status == 0
    assert io.read("a.png").shape == (130, 96, 3)
    assert command("carve", "photo.png", "-o", "a.png", "--remove", "mask.jpg").status == 0
    assert io.read("a.png").shape == image.shape and io.read("a.png").max() < 128
    assert command("carve", "photo.png", "-o", "mask.jpg", "--remove", "mask.jpg").status == 1
    assert "--width" in command("carve", "photo.png", "-o", "a.png", "--width", "wide").errors[0]
