import numpy as np
import pytest
import skimage.filters
import skimage.measure
import skimage.segmentation
from scipy import ndimage

from tests.volume.scenes import balls
from xpcv import volume

RNG = np.random.default_rng(0)
NOISE = RNG.random((7, 10, 13))


@pytest.mark.parametrize(("connectivity", "rank"), [(6, 1), (18, 2), (26, 3)])
@pytest.mark.parametrize(
    "values", [NOISE < 0.15, (NOISE < 0.4) * RNG.integers(1, 4, NOISE.shape)], ids=["mask", "labels"]
)
def test_label(xp, values, connectivity, rank):
    expected = skimage.measure.label(values, connectivity=rank)
    assert np.array_equal(xp.run(volume.label, values, connectivity=connectivity), expected)


def test_fill_holes(xp):
    expected = ndimage.binary_fill_holes(NOISE < 0.75)
    assert (
        np.array_equal(xp.run(volume.fill_holes, NOISE < 0.75), expected)
        and (expected != (NOISE < 0.75)).any()
    )


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2.5, 0.3, 0.3), (0.2, 1, 0.7)])
def test_distance(xp, spacing):
    expected = ndimage.distance_transform_edt(NOISE > 0.004, spacing)
    np.testing.assert_allclose(xp.run(volume.distance, NOISE > 0.004, spacing=spacing), expected, rtol=1e-5)


def test_watershed(xp):
    markers, mask = skimage.measure.label(NOISE < 0.01), NOISE < 0.9
    expected = skimage.segmentation.watershed(NOISE, markers, mask=mask)
    found = xp.run(volume.watershed, NOISE, markers, mask=mask)
    assert (found == expected).mean() > 0.98 and np.array_equal(found > 0, expected > 0)


def test_threshold_is_otsus_for_the_whole(xp):
    v = balls()[0]
    assert (xp.run(volume.threshold, v) == (v > skimage.filters.threshold_otsu(v))).mean() > 0.998


def test_measure(xp):
    (v, labels), spacing = balls(), (2, 0.5, 0.25)
    table = xp.run(volume.measure, labels * 7, v, spacing=spacing)
    names = (
        "label",
        "area",
        "centroid",
        "intensity_mean",
        "intensity_std",
        "intensity_max",
        "equivalent_diameter_area",
    )
    expected = skimage.measure.regionprops_table(labels * 7, v, names, spacing=spacing)
    ours = ["label", "volume", "z", "y", "x", "mean", "std", "max", "diameter"]
    np.testing.assert_allclose([table[name] for name in ours], list(expected.values()), rtol=1e-6)
    assert [table[name][2] for name in ("x0", "y0", "z0", "x1", "y1", "z1")] == [3.75, 6, 6, 6, 10.5, 24]
    assert len(xp.run(volume.measure, (labels > 0) * np.uint8(255))["label"]) == 2
    assert len(xp.run(volume.measure, 0 * labels, v)["mean"]) == 0


@pytest.mark.parametrize("dz", [1, 2])
def test_objects_are_cut_apart_under_uneven_light(xp, dz):
    v, truth = balls(dz)
    labels = xp.run(volume.objects, (v + 2 * np.arange(26)) / 1000, spacing=(dz, 1, 1))
    overlaps = [
        ((labels == i) & (truth == i)).sum() / ((labels == i) | (truth == i)).sum() for i in (1, 2, 3)
    ]
    assert labels.max() == 3 and min(overlaps) > 0.75


@pytest.mark.only("numpy")
@pytest.mark.parametrize(
    "v", [RNG.normal(100, 5, (30, 60, 60)), np.full((5, 9, 9), 7.3), np.zeros((1, 1, 1))]
)
def test_nothing_is_found_in_noise(xp, v):
    assert not volume.objects(v).any() and len(volume.blobs(v)) == 0


@pytest.mark.only("numpy", "portable", "strict")
def test_blobs_have_their_place_size_and_height(xp):
    z, y, x = np.indices((20, 36, 48)) * np.array([1, 0.5, 0.5])[:, None, None, None]
    spots = (15.2, 9.1, 10.4, 2.0, 90), (5.3, 6.7, 5.0, 1.0, 50)
    v = sum(
        h * np.exp(-((x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2) / (2 * s * s)) for a, b, c, s, h in spots
    )
    found = xp.run(volume.blobs, v + RNG.normal(0, 1, v.shape), max_sigma=3, spacing=(1, 0.5, 0.5))
    np.testing.assert_allclose(found.xyz, np.array(spots)[:, :3], atol=0.15)
    np.testing.assert_allclose(
        np.column_stack([found.scale, found.response]), np.array(spots)[:, 3:], rtol=0.1
    )


@pytest.mark.parametrize("chunks", [(2, 4, 5), (7, 10, 1)])
def test_chunks_give_the_whole(chunks):
    import dask.array as da

    for function, v in [
        (lambda v: volume.gaussian(v, 1, spacing=(0.4, 1, 2)), NOISE),
        (lambda v: volume.median(v, (3, 2, 5)), NOISE),
        (lambda v: volume.closing(v, 1.5), NOISE < 0.1),
        (volume.label, NOISE < 0.15),
        (lambda v: volume.label(v, connectivity=6), (NOISE * 3).astype(int)),
    ]:
        np.testing.assert_allclose(function(da.from_array(v, chunks)).compute(), function(v), atol=1e-12)
    with pytest.raises(ValueError, match="whole"):
        volume.distance(da.from_array(NOISE, chunks))


def test_a_solid_ball_is_one_blob():
    found = volume.blobs(balls()[0])
    assert sorted(found.xyz.round().tolist()) == [[6, 6, 6], [13, 6, 6], [19, 16, 7]]


@pytest.mark.only("numpy")
@pytest.mark.parametrize(("connectivity", "rank"), [(6, 1), (18, 2), (26, 3)])
def test_labels_join_across_long_rows_and_bands(xp, monkeypatch, connectivity, rank):
    monkeypatch.setattr("xpcv.backend.threads._LEAST_WORK", 1)
    monkeypatch.setattr("xpcv.backend.threads._count", 3)
    noise = np.random.default_rng(1).random((7, 11, 200))
    smooth = ndimage.gaussian_filter(noise, 1)
    for values in (noise < 0.03, smooth > 0.53, np.digitize(smooth, (0.5, 0.53))):
        expected = skimage.measure.label(values, connectivity=rank)
        assert np.array_equal(volume.label(values, connectivity=connectivity), expected)


@pytest.mark.only("numpy")
def test_smooth_noise_and_lone_counts_hold_no_objects(xp):
    rng = np.random.default_rng(0)
    for v in (
        ndimage.gaussian_filter(rng.normal(size=(20, 40, 40)), 1.5),
        *rng.poisson([[[[0.02]]], [[[0.3]]]], (2, 20, 40, 40)),
    ):
        assert not volume.objects(v).any()


@pytest.mark.only("numpy")
@pytest.mark.parametrize("flaw", ["speck", "blank slices", "fading", "slope", "offset"])
def test_a_flawed_stack_has_the_same_objects(xp, flaw):
    z, y, x = np.indices((24, 40, 60))
    truth = sum((x - left) ** 2 + (y - 20) ** 2 + (z - 13) ** 2 < 36 for left in (12, 30, 48)) > 0
    v = 100 + 30 * truth + np.random.default_rng(0).normal(0, 2, truth.shape)
    flawed = {
        "speck": v + 5000 * ((x < 3) & (y < 3) & (z < 3)),
        "blank slices": v * (z > 3),
        "fading": v * np.exp(-z / 20),
        "slope": v + 2 * x,
        "offset": v + 1e9,
    }
    labels = volume.objects(flawed[flaw])
    assert len(np.unique(labels[13, 20, [0, 12, 30, 48]])) == 4
    assert ((labels > 0) != truth).sum() < 0.1 * truth.sum()


def test_objects_see_past_a_blank_rim(xp):
    z, y, x = np.indices((14, 30, 44))
    balls = sum((z - 7) ** 2 + (y - 15) ** 2 + (x - a) ** 2 < 25 for a in (11, 32))
    v = np.pad(np.random.default_rng(0).poisson(1000 + 500 * balls), ((0, 0), (0, 0), (3, 0)))
    sizes = np.bincount(xp.run(volume.objects, v).ravel())[1:]
    assert sizes.tolist() == pytest.approx([balls.sum() / 2] * 2, rel=0.1)


def test_blobs_are_not_found_in_smooth_noise_or_beside_missing_data(xp):
    z, y, x = np.indices((24, 40, 60))
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=x.shape), 1.2, mode="wrap")
    v = noise / noise.std() + 30 * np.exp(-((z - 12) ** 2 + (y - 20) ** 2 + (x - 15) ** 2) / 8)
    v[:, :, 52:] = np.nan
    found = xp.run(volume.blobs, v, max_sigma=3)
    assert found.xyz.tolist() == [pytest.approx([15, 20, 12], abs=0.3)]


@pytest.mark.only("numpy", "strict", "cupy")
@pytest.mark.parametrize("glow", [0, 100, 1500])
def test_a_glow_is_no_object_and_hides_none(xp, glow):
    z, y, x = np.indices((16, 56, 60))
    truth = sum((x - a) ** 2 + (y - b) ** 2 + (z - 8) ** 2 < 17 for a in (14, 32, 48) for b in (16, 38)) > 0
    light = glow * np.exp(-((x - 36) ** 2 + (y - 24) ** 2) / 900)
    light += np.random.default_rng(0).normal(50, 4, truth.shape)
    labels = xp.run(volume.objects, light + 100 * truth)
    assert labels.max() == 6 and ((labels > 0) != truth).sum() < 0.15 * truth.sum()
    assert not xp.run(volume.objects, light).any()


@pytest.mark.only("numpy")
def test_a_large_soft_object_is_no_glow(xp):
    squares = ((np.indices((48, 48, 48)) - 24) ** 2).sum(axis=0)
    noise = np.random.default_rng(0).normal(0, 1, squares.shape)
    for v in (100 * np.exp(-squares / 50), ndimage.gaussian_filter(100.0 * (squares < 16**2), 2)):
        labels = volume.objects(v + noise)
        assert labels.max() == labels[24, 24, 24] == 1
