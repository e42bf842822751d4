import io

import cv2
import numpy as np
import pytest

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
