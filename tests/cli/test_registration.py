import numpy as np

from tests.register.test_intensity import texture
from xpcv import io


def test_drift(command):
    scene = (2000 + 3000 * texture(0)).astype(np.uint16)
    io.write_frames("stack.tif", [scene[t : t + 80, 3 * t : 3 * t + 80] for t in range(5)])
    assert len(command("drift", "stack.tif", "-o", "steady.tif", "--json").json["frames"]) == 5
    steady = np.array(list(io.read_frames("steady.tif")))
    assert steady.dtype == np.uint16 and np.abs(steady[:, 6:, 14:] - 1.0 * scene[6:80, 14:80]).max() < 5
