from pathlib import Path

import numpy as np
import pytest
import skimage.data

import xpcv

PHOTO = skimage.data.coins()[::4, ::4]


def with_hot_pixel(image):
    image[3, 3] = 65535
    return image


@pytest.mark.parametrize(
    "image",
    [
        with_hot_pixel(PHOTO * np.uint16(4)),
        PHOTO + np.uint16(30000),
        np.dstack([PHOTO * np.uint16(16), np.full(PHOTO.shape, 65535, np.uint16)]),
        np.dstack([PHOTO, PHOTO, PHOTO, np.ones(PHOTO.shape)]).astype(np.float32),
    ],
)
def test_the_picture_shows_under_an_overlay(command, image):
    xpcv.io.write("a.tif", image)
    assert command("corners", "a.tif", "-o", "b.png", "--count", 1).status == 0
    assert np.abs(xpcv.io.read("b.png")[..., 1] - PHOTO.astype(int)).mean() < 25


def test_carving_a_folder_keeps_the_values_of_tiffs(command):
    Path("in").mkdir()
    images = {"a.tif": PHOTO / np.float32(300), "b.tif": PHOTO - np.int16(100), "c.png": PHOTO}
    for name, image in images.items():
        xpcv.io.write(f"in/{name}", image)
    assert command("carve", "in", "-o", "out", "--width", 90).status == 0
    for name, image in images.items():
        carved = xpcv.io.read(f"out/{name}")
        assert carved.dtype == image.dtype
        assert np.isin(carved, image).all()


def test_photos_that_cannot_be_read_are_not_passed_over_in_silence(command):
    Path("in").mkdir()
    xpcv.io.write("in/a.png", PHOTO)
    Path("in/IMG_1.HEIC").write_bytes(b"")
    result = command("info", "in", "--json")
    assert len(result.json) == 1
    assert "IMG_1.HEIC" in result.errors[0]


@pytest.mark.parametrize(
    ("image", "name"), [(PHOTO * np.uint16(16), "b.jpg"), (PHOTO * np.float32(1), "b.png")]
)
def test_a_deep_picture_stays_visible_in_eight_bits(command, image, name):
    xpcv.io.write("a.tif", image)
    assert command("carve", "a.tif", "-o", name, "--width", "100%").status == 0
    assert np.abs(xpcv.io.read(name) - PHOTO.astype(int)).mean() < 12


def test_twelve_bit_frames_stay_visible_in_a_video(command):
    pytest.importorskip("av")
    xpcv.io.write_frames("in", [PHOTO * np.uint16(0), PHOTO * np.uint16(16)])
    assert command("stabilize", "in", "-o", "b.mp4").status == 0
    assert np.abs(list(xpcv.io.read_frames("b.mp4"))[1][..., 1] - PHOTO.astype(int)).mean() < 12


def test_a_saved_mask_is_measured_region_by_region(command):
    xpcv.io.write("mask.png", np.array([[1, 1, 0, 1, 0]], bool))
    assert [row["area"] for row in command("measure", "mask.png", "--labels", "--json").json["objects"]] == [
        2,
        1,
    ]


def test_an_output_is_a_folder_or_a_file_as_its_name_says(command):
    for name in ("a.png", "b.png"):
        xpcv.io.write(name, PHOTO)
    assert command("edges", "a.png", "-o", "new/").status == 0 and Path("new/a.png").is_file()
    assert command("edges", "a.png", "b.png", "-o", "c.png").status == 1 and not Path("c.png").exists()
