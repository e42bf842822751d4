import cv2
import numpy as np
import pytest

from xpcv.camera import Camera


def test_opencvs_json_is_read_and_an_empty_file_is_named(tmp_path):
    K = np.array([[800.0, 0, 320], [0, 790, 240], [0, 0, 1]])
    stored = cv2.FileStorage(str(tmp_path / "a.json"), cv2.FILE_STORAGE_WRITE)
    stored.write("camera_matrix", K)
    stored.write("distortion_coefficients", np.array([[0.1, 0, 0, 0]]))
    stored.write("fisheye_model", 1)
    stored.release()
    found = Camera.load(tmp_path / "a.json")
    assert (found.K.tolist(), found.distortion[0], found.lens) == (K.tolist(), 0.1, "fisheye")
    (tmp_path / "a.yml").touch()
    with pytest.raises(ValueError, match="no named fields"):
        Camera.load(tmp_path / "a.yml")
