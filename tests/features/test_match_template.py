import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.shared.support import photo
from xpcv import features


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
