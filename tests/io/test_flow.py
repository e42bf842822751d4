import cv2
import numpy as np

from xpcv import io


def test_flo_files_agree_with_opencv_and_mark_unknown_flow(tmp_path):
    flow = np.random.default_rng(0).normal(size=(5, 7, 2)).astype(np.float32)
    cv2.writeOpticalFlow(str(tmp_path / "a.flo"), flow)
    np.testing.assert_array_equal(io.read_flow(tmp_path / "a.flo"), flow, strict=True)
    flow[1, 2] = np.nan
    io.write_flow(tmp_path / "b.flo", flow)
    np.testing.assert_array_equal(cv2.readOpticalFlow(str(tmp_path / "b.flo")), np.nan_to_num(flow, nan=1e10))
    np.testing.assert_array_equal(io.read_flow(tmp_path / "b.flo"), flow)
