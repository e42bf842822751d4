import tracemalloc

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial.distance import cdist

from tests.shared.support import photo
from xpcv import features


@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("ratio", [0.8, None])
@pytest.mark.parametrize("levels", [256, 4])
def test_match_equals_brute_force(xp, ratio, mutual, levels):
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, levels, (70, 6), np.uint8), rng.integers(0, levels, (50, 6), np.uint8)
    table = cdist(a, b)
    best, ordered = table.argmin(1), np.sort(table)
    kept = np.flatnonzero(
        (ordered[:, 0] < (ratio or 2) * ordered[:, 1] + (ratio is None))
        & (not mutual or table.argmin(0)[best] == np.arange(70))
    )
    found = xp.run(features.match, a, b, ratio=ratio, mutual=mutual)
    np.testing.assert_array_equal(found.pairs, np.stack([kept, best[kept]], 1))
    np.testing.assert_allclose(found.distances, ordered[kept, 0], rtol=1e-6)


def test_match_with_few_or_wrong_descriptors(xp):
    assert xp.run(features.match, np.eye(3), np.ones((0, 3))).pairs.shape == (0, 2)
    assert xp.run(features.match, np.eye(3), np.eye(3)[1:2]).pairs.tolist() == [[1, 0]]
    for wrong, cause in [
        (np.eye(4), "one length"),
        (np.full((2, 3), np.nan), "finite"),
        (np.ones((2, 0)), "sift"),
    ]:
        with pytest.raises(ValueError, match=cause):
            xp.run(features.match, np.eye(3), wrong)


def test_match_holds_no_table_of_all_pairs():
    a = np.random.default_rng(0).random((8000, 16), np.float32)
    features.match(a[:99], a[:99])
    tracemalloc.start()
    found = features.match(a, a[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.all(found.pairs.sum(1) == 7999) and len(found) == 8000 and peak < 10 * a.nbytes


def test_hog_is_near_opencvs(xp):
    image = photo()[:64, 30:94]
    theirs = cv2.HOGDescriptor((64, 64), (16, 16), (8, 8), (8, 8), 9, 1, 1000).compute(image)
    theirs = theirs.reshape(7, 7, 2, 2, 9).transpose(1, 0, 3, 2, 4).reshape(7, 7, 36)
    ours = xp.run(features.hog, image)
    np.testing.assert_allclose(np.linalg.norm(ours, axis=2), 1, atol=1e-5)
    assert (ours * theirs).sum(2).mean() > 0.97  # in OpenCV a pixel counts only within its own block


def test_hog_bins_a_ramp_by_its_direction(xp):
    y, x = np.indices((50, 41))
    ramp = x * np.cos(np.radians(230)) + y * np.sin(np.radians(230))
    for options, expected in [({}, 2), ({"signed": True, "bins": 18}, 11)]:
        block = xp.run(features.hog, ramp, **options)[2, 1].reshape(4, -1)
        np.testing.assert_allclose(block[:, expected], 0.5, atol=1e-4)
    assert not xp.run(features.hog, 0 * x).any() and xp.run(features.hog, ramp[:9]).shape == (0, 4, 36)


def coefficients(image, template, mask=None):
    mask = np.ones(template.shape, bool) if mask is None else mask
    windows, wanted = sliding_window_view(image.astype(float), template.shape)[..., mask], template[mask]
    windows, wanted = windows - windows.mean(-1, keepdims=True), wanted - wanted.mean()
    return windows @ wanted / np.maximum(np.linalg.norm(windows, axis=-1) * np.linalg.norm(wanted), 1e-9)


def test_template_scores_on_bright_and_flat_images(xp):
    image = np.random.default_rng(0).integers(60000, 60004, (60, 70)).astype(np.uint16)
    image[:, :20], image[40:] = 100, 65535
    template = image[10:22, 30:45]
    scores = xp.run(features.match_template, image, template)
    np.testing.assert_allclose(scores, coefficients(image, template), atol=2e-5)
    assert not scores[40:].any() and scores[10, 30] == pytest.approx(1, abs=1e-5)


def test_masked_templates_and_missing_pixels(xp):
    image = photo("camera", 8).astype(np.float32)
    template, mask = image[10:22, 20:35].copy(), np.tri(12, 15, dtype=bool)
    template[~mask], image[40, 40] = 0, np.nan
    for each in (mask, None):
        scores = xp.run(features.match_template, image, template, mask=each)
        np.testing.assert_allclose(scores, coefficients(image, template, each), atol=2e-5)


def test_a_hot_pixel_spoils_only_its_own_windows(xp):
    image = photo("camera", 8).astype(np.float32)
    template, image[60, 60] = image[10:22, 20:35].copy(), 1e20
    scores = xp.run(features.match_template, image, template)
    np.testing.assert_allclose(scores[:45], coefficients(image, template)[:45], atol=1e-4)


def test_constant_and_oversized_templates_are_refused(xp):
    for template, cause in [(np.full((5, 5), 0.1), "constant"), (np.eye(30), "fit")]:
        with pytest.raises(ValueError, match=cause):
            xp.run(features.match_template, np.eye(20), template)


def test_a_template_is_found_at_any_angle(xp):
    key = np.zeros((14, 20))
    key[5:8, 2:18] = key[8:12, 14:17] = key[3:10, 2:6] = 1
    key, image = ndimage.gaussian_filter(key, 0.8), np.zeros((30, 84))
    truth = np.array([(14.3, 15, 0.6), (42, 14.5, -2.2), (69.6, 15.2, 3.0)])
    y, x = np.indices(image.shape)
    for gain, (cx, cy, angle) in enumerate(truth, 1):
        u, v = (
            (x - cx) * np.cos(angle) + (y - cy) * np.sin(angle),
            (y - cy) * np.cos(angle) - (x - cx) * np.sin(angle),
        )
        image += gain * ndimage.map_coordinates(key, [v + 6.5, u + 9.5])
    found = xp.run(features.match_rotated, image + 10, key, threshold=0.9)
    found = found[np.argsort(found.xy[:, 0])]
    np.testing.assert_allclose(found.xy, truth[:, :2], atol=0.4)
    np.testing.assert_allclose(found.angle, truth[:, 2], atol=0.08)
    assert len(xp.run(features.match_rotated, np.ones((30, 30)), key, count=3)) == 0


def test_large_searches_stay_exact():
    """Many rows near a few axes are screened along those axes. Some queries here lie far off them."""
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=(500, 32)) * 0.8 ** np.arange(32) for _ in range(2))
    a[:50], b[:9] = rng.normal(size=(50, 32)), a[60:69] + 1e-4
    turn = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    a, b = (np.float32(each @ turn + 100) for each in (a, b))
    table = cdist(a, b)
    ordered = np.sort(table)
    kept = np.flatnonzero(ordered[:, 0] < 0.99 * ordered[:, 1])
    found = features.match(a, b, ratio=0.99, mutual=False)
    np.testing.assert_array_equal(found.pairs, np.stack([kept, table.argmin(1)[kept]], 1))
