import numpy as np
import pytest

from xpcv import draw, io


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
@pytest.mark.parametrize("shape", [(3, 10), (3, 10, 2), (3, 10, 3), (4, 5, 4)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_lossless_round_trip(tmp_path, suffix, shape, dtype):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    io.write(tmp_path / f"a{suffix}", image)
    np.testing.assert_array_equal(io.read(tmp_path / f"a{suffix}"), image, strict=True)


def test_floats_masks_and_labels_are_written_as_pictures(tmp_path):
    path = tmp_path / "a.png"
    for image, expected in [
        ([[0, 0.2, 1]], [[0, 51, 255]]),
        ([[True, False]], [[255, 0]]),
        ([[0, 300]], [[0, 300]]),
    ]:
        io.write(path, np.array(image))
        assert io.read(path).tolist() == expected
    with pytest.raises(ValueError, match="value_range"):
        io.write(path, np.array([[0.0, 200.0]]))
    io.write(path, np.array([[0.0, 200.0]]), value_range=(0, 255))
    assert io.read(path).tolist() == [[0, 200]]
    io.write(tmp_path / "a.tif", np.array([[-1.5, 200.0]]))
    assert io.read(tmp_path / "a.tif").tolist() == [[-1.5, 200.0]]


@pytest.mark.parametrize(
    ("pixel", "value_range", "expected"),
    [
        (np.uint8([100, 255]), (0, 500), [51, 255]),
        (np.uint8([100, 128]), (100, 120), [0, 128]),
        (np.float32([51, 1]), (0, 255), [51, 255]),
        (np.float32([51, 102]), (0, 255), [51, 102]),
    ],
)
def test_value_range_leaves_the_opacity(tmp_path, pixel, value_range, expected):
    io.write(tmp_path / "a.png", np.tile(pixel, (2, 2, 1)), value_range=value_range)
    assert io.read(tmp_path / "a.png")[0, 0].tolist() == expected


def test_twelve_bits_show_in_eight(tmp_path):
    image = np.tile(np.linspace(0, 4095, 64).astype(np.uint16), (16, 1))
    io.write(tmp_path / "a.jpg", image)
    np.testing.assert_allclose(io.read(tmp_path / "a.jpg"), image / 16, atol=4)
    np.testing.assert_allclose(draw.points(image, np.empty((0, 2)))[..., 0], image / 16, atol=1.5)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_signed_values_need_a_range(tmp_path, name):
    image = np.tile(np.linspace(-1, 1, 64), (16, 1))
    with pytest.raises(ValueError, match="value_range"):
        io.write(tmp_path / name, image)
    with pytest.raises(ValueError, match="value_range"):
        draw.points(image, [(1, 1)])


def test_a_read_only_file_is_kept(tmp_path):
    (tmp_path / "a.png").write_text("an original")
    (tmp_path / "a.png").chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        io.write(tmp_path / "a.png", np.zeros((4, 4), np.uint8))
    assert (tmp_path / "a.png").read_text() == "an original"
