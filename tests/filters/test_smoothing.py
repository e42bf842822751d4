import cv2
import numpy as np
import pytest
import skimage.data
from scipy import ndimage

from tests.shared.support import photo
from xpcv import filters


@pytest.mark.parametrize("name", ["astronaut", "camera"])
def test_bilateral_equals_opencv(xp, name):
    image = photo(name)[:40, :50].copy()
    assert (
        np.abs(
            xp.run(filters.bilateral, image, 1.5, tolerance=30)
            - cv2.bilateralFilter(image, 7, 30, 1.5).astype(int)
        ).max()
        <= 1
    )


def test_guided_equals_opencv(xp):
    image, guide = np.float32(photo()[:40, :50]), np.float32(photo("camera")[30:70, 30:80])
    gap = xp.run(filters.guided, image, 3, guide=guide, tolerance=10) - cv2.ximgproc.guidedFilter(
        guide, image, 3, 100
    )
    assert np.abs(gap[6:-6, 6:-6]).max() < 0.05


def test_denoise_finds_noise_that_was_smoothed_and_spares_texture(xp):
    clean, gravel = skimage.data.camera()[60:156, 150:246] / 255, skimage.data.gravel()[:96, :96] / 255
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=clean.shape), 0.7)
    noisy = clean + 0.04 * grain / grain.std()
    estimated, told = (np.std(xp.run(filters.denoise, noisy, noise=each) - clean) for each in (None, 0.04))
    assert estimated < 1.05 * told and estimated < 0.75 * 0.04
    assert np.std(xp.run(filters.denoise, gravel) - gravel) < 0.005


def test_denoise_finds_its_own_noise(xp):
    clean = photo("camera", 2)[:64, 60:130] / 255
    noisy = np.float32(clean + np.random.default_rng(0).normal(0, 0.08, clean.shape))
    assert np.std(xp.run(filters.denoise, noisy) - clean) < 0.04


@pytest.mark.parametrize(
    "smooth", [filters.denoise, lambda a: filters.bilateral(a, 2), lambda a: filters.guided(a, 2)]
)
def test_hidden_colours_do_not_show(smooth):
    image = np.full((30, 40, 4), (90, 90, 90, 255), np.uint8)
    image[:, :20] = 95, 99, 99, 0
    assert np.array_equal(smooth(image), image)
