import numpy as np
import pytest
from scipy.io import savemat

from xpcv import io

LABELS = np.tile(np.array([1, 1, 2, 2, 2, 2], np.uint16), (5, 1))
OUTLINE = np.tile(np.arange(6) == 1, (5, 1))


def test_every_form_gives_the_same_boundaries(tmp_path):
    cells = np.empty((1, 1), object)
    cells[0, 0] = {"Segmentation": LABELS, "Boundaries": OUTLINE}
    savemat(tmp_path / "a.mat", {"groundTruth": cells})
    np.savez(tmp_path / "a.npz", segmentation=LABELS[None])
    io.write(tmp_path / "a.png", LABELS)
    io.write(tmp_path / "colour.png", np.dstack([0 * LABELS, 99 * LABELS, LABELS]).astype(np.uint8))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(io.read_annotations(path), OUTLINE[None], strict=True)
        assert np.ptp(io.read_annotations(path, kind="segmentation")) == 1


@pytest.mark.parametrize("name", ["bad.mat", "bad.npz"])
def test_a_foreign_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("nothing of the kind")
    with pytest.raises(ValueError, match=name):
        io.read_annotations(tmp_path / name)
