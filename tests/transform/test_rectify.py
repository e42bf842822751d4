import contextlib

import numpy as np
import pytest
from scipy import ndimage

from xpcv import transform
from xpcv.camera import Camera
from xpcv.geometry import Homography, Rigid


def test_rectify_recovers_a_page_and_its_proportions(xp):
    page = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 90)), 3).astype(np.float32)
    pose = Rigid.from_parts(angle=(0.6, -0.4, 0.2), center=(45, 30, 0), translation=(-45, -30, 200)).matrix
    view = Homography(np.array([[190, 0, 63.5], [0, 190, 47.5], [0, 0, 1]]) @ pose[:3, [0, 1, 3]])
    corners = view([(89.5, 59.5), (-0.5, -0.5), (-0.5, 59.5), (89.5, -0.5)])
    flat = xp.run(transform.rectify, transform.warp(page, view, shape=(96, 128)), corners)
    assert flat.shape[1] / flat.shape[0] == pytest.approx(1.5, rel=0.02)
    assert (
        np.corrcoef(transform.resize(flat, page.shape)[2:-2, 2:-2].flat, page[2:-2, 2:-2].flat)[0, 1] > 0.99
    )
    with pytest.raises(ValueError, match="convex"):
        transform.rectify(page, [(0, 0), (10, 0), (3, 3), (0, 10)])


def test_a_cropped_photo_gives_the_proportions_or_asks_for_them():
    page, errors = np.array([(-1.4, -1, 0), (1.4, -1, 0), (1.4, 1, 0), (-1.4, 1, 0)]), []
    mild = [(0.1, 0.1, 0), (0.2, 0, 0), (0.15, -0.2, 0.3)]
    for tilt in [*mild, (0.5, 0, 0), (0.4, 0.4, 0.1), (0, 0.6, 0), (0.8, 0.05, 0), (0.3, -0.5, 0.2)]:
        corners = Camera(np.diag([400, 400, 1]), tilt, (0.7, 0.5, 7)).project(page)
        corners += (9, 14) - corners.min(0)
        try:
            flat = transform.rectify(np.zeros((corners.max(0) + 20).astype(int)[::-1]), corners)
            errors.append(flat.shape[1] / flat.shape[0] / 1.4 - 1)
        except ValueError as error:
            assert "aspect=" in str(error)
    assert 3 <= len(errors) < 6
    assert np.abs(errors).max() < 0.06


def test_a_crop_that_a_normal_lens_would_also_explain_is_not_misjudged():
    rng, page, errors = (
        np.random.default_rng(0),
        np.array([(-3, -2, 0), (3, -2, 0), (3, 2, 0), (-3, 2, 0)]),
        [],
    )
    for _ in range(40):
        corners = Camera(np.diag([800, 800, 1]), rng.uniform(-0.6, 0.6, 3), (2, 1.5, 12)).project(page)
        corners += 5 - corners.min(0)
        with contextlib.suppress(ValueError):
            flat = transform.rectify(np.zeros((corners.max(0) + 6).astype(int)[::-1]), corners)
            errors.append(abs(flat.shape[1] / flat.shape[0] / 1.5 - 1))
    assert len(errors) >= 8 and np.mean(np.array(errors) > 0.1) < 0.1


@pytest.mark.parametrize("shape", [(480, 854), (1088, 1920), (1908, 4032), (2048, 2448)])
@pytest.mark.only("numpy", "strict", "cupy")
def test_a_whole_photo_with_clicked_corners_is_not_refused(xp, shape):
    rng, errors = np.random.default_rng(0), []
    page, focal = np.array([(-3, -2, 0), (3, -2, 0), (3, 2, 0), (-3, 2, 0)]), 0.6 * np.hypot(*shape)
    lens = np.array([[focal, 0, shape[1] / 2], [0, focal, shape[0] / 2], [0, 0, 1]])
    image = xp.put(np.zeros(shape, np.uint8))
    for _ in range(40):
        tilt = rng.uniform(-1, 1, 3) * (0.6, 0.15, 0.3)
        corners = Camera(lens, tilt, (0.5, 0.3, 12 * focal / shape[0])).project(page) + rng.normal(
            0, 1, (4, 2)
        )
        rows, columns = transform.rectify(image, corners).shape
        errors.append(abs(columns / rows / 1.5 - 1))
    assert np.median(errors) < 0.04
