import pytest
import skimage

import xpcv
from tests.shared.support import photo


def test_psnr_and_ssim_equal_scikit_image(xp):
    a, b = photo()[:50, :60], photo()[1:51, :60]
    expected = skimage.metrics.structural_similarity(
        a, b, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert xp.run(xpcv.metrics.ssim, a, b) == pytest.approx(expected, abs=1e-4)
    assert xp.run(xpcv.metrics.psnr, a, b / 255) == pytest.approx(
        skimage.metrics.peak_signal_noise_ratio(a, b)
    )
