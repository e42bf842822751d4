import io

import cv2
import numpy as np
import pytest
from PIL import Image

import xpcv
from tests.shared.support import photo


def test_bytes_round_trip_and_agree_with_opencv():
    image = photo() * np.uint16(257)
    content = xpcv.io.encode(image, "png")
    assert np.array_equal(cv2.imdecode(np.frombuffer(content, np.uint8), -1)[..., ::-1], image)
    assert np.array_equal(xpcv.io.read(content), image)
    assert np.array_equal(xpcv.io.read(io.BytesIO(xpcv.io.encode(image, ".tif"))), image)
    with pytest.raises(ValueError, match="cannot read the bytes given"):
        xpcv.io.read(b"no image")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".npy", ".webp", ".bmp", ".ppm"])
def test_bytes_are_those_of_the_file_and_need_no_folder(tmp_path, monkeypatch, suffix):
    xpcv.io.write(path := tmp_path / f"a{suffix}", photo())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert xpcv.io.encode(photo(), suffix) == path.read_bytes()
    assert np.array_equal(xpcv.io.read(path.read_bytes()), xpcv.io.read(path))


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}])
def test_a_jpeg_is_whole_or_refused(options):
    Image.fromarray(photo()).save(file := io.BytesIO(), "JPEG", comment=b"\xff\xd9", **options)
    content = file.getvalue()
    assert np.abs(xpcv.io.read(content + b"a trailer") - np.asarray(Image.open(file), int)).max() <= 1
    with pytest.raises(ValueError, match="cut short"):  # as an interrupted download leaves it
        xpcv.io.read(content[:-200] + bytes(200))
