import numpy as np
import pytest
import skimage
from scipy import ndimage

from tests.shared.support import photo
from xpcv import regions
from xpcv.backend.primitives import scatter


def test_agrees_with_scikit_image(xp):
    image = photo("coins")
    labels = 3 * ndimage.label(ndimage.binary_opening(image > 110))[0]
    table = xp.run(regions.measure, labels, image)
    for row, peer in enumerate(skimage.measure.regionprops(labels, image)):
        expected = {
            "label": peer.label,
            "area": peer.area,
            **dict(zip(("y", "x", "y0", "x0", "y1", "x1"), peer.centroid + peer.bbox, strict=True)),
            "perimeter": peer.perimeter_crofton,
            "major_axis": peer.axis_major_length,
            "minor_axis": peer.axis_minor_length,
            "eccentricity": peer.eccentricity,
            "diameter": peer.equivalent_diameter_area,
            **{name: getattr(peer, f"intensity_{name}") for name in ("mean", "std", "min", "max")},
        }
        assert {name: table[name][row] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert row + 1 == len(table["label"]) > 20


def test_angles_units_channels_and_missing_pixels(xp):
    labels = np.zeros((60, 60), np.int64)
    labels[skimage.draw.ellipse(30, 30, 6, 20, rotation=-0.5)] = 10**12
    labels[:9, 2] = 4
    image = np.broadcast_to(np.float32([10, 20, 30]), (60, 60, 3)).copy()
    image[30, 30] = np.nan
    table = xp.run(regions.measure, labels, image, pixel_size=0.5)
    assert table["label"].tolist() == [4, 10**12] and table["touches_border"].tolist() == [True, False]
    assert table["angle"] == pytest.approx([np.pi / 2, 0.5], abs=0.02)
    assert (table["area"][0], table["x"][0], table["y1"][0]) == (9 / 4, 1, 9)
    assert table["mean_2"].tolist() == [30, 30] and table["mean"] == pytest.approx(18.15)


def test_nothing_found_is_an_empty_table(xp):
    table = xp.run(regions.measure, np.zeros((5, 6), bool), np.ones((5, 6)))
    assert {column.shape for column in table.values()} == {(0,)} and "mean" in table


def test_pandas_takes_the_table():
    frame = pytest.importorskip("pandas").DataFrame(regions.measure(np.array([[1, 0, 2, 2]])))
    assert frame.set_index("label").area.to_dict() == {1: 1, 2: 2}


def test_extremes_keep_every_digit_of_float64(xp):
    image = np.array([[1e9 + 3, 1e9 + 5, -1e9 - 3, -1e9 - 5]])
    table = xp.run(regions.measure, np.array([[1, 1, 2, 2]]), image)
    assert table["min"].tolist() == [1e9 + 3, -1e9 - 5] and table["max"].tolist() == [1e9 + 5, -1e9 - 3]


@pytest.mark.parametrize("how", ["min", "max"])
def test_scatter_keeps_every_digit_of_float64(xp, how):
    rng = np.random.default_rng(0)
    expected, values, indices = rng.normal(size=9), rng.normal(size=20), rng.integers(9, size=20)
    got = xp.run(lambda start, *rest: scatter(start * 1, *rest, how), expected, indices, values)
    getattr(np, f"{how}imum").at(expected, indices, values)
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint8", 1), ("uint16", 65535), ("int64", 1)])
def test_a_saved_mask_gives_the_rows_of_the_mask(xp, dtype, white):
    mask = np.zeros((8, 12), dtype)
    mask[1:3, 1:3] = mask[4:7, 6:9] = 1
    first, second = xp.run(regions.measure, np.stack([white * mask, 7 * mask]))
    assert first["label"].tolist() == [1, 2] and first["area"].tolist() == [4, 9]
    assert second["label"].tolist() == [7] and second["area"].tolist() == [13]
