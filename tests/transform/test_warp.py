import cv2
import numpy as np
import pytest
from scipy import ndimage

from tests.shared.support import assert_same, photo
from xpcv import backend, transform
from xpcv.geometry import Homography, Rigid, Similarity, Translation

TILT = Homography([[0.9, 0.15, 6], [-0.1, 1.05, 2], [0.0008, -0.0005, 1]])


def test_warp_agrees_with_opencv_and_fills_exactly_what_is_not_covered(xp):
    image = photo()
    warped, covered = (
        xp.run(transform.warp, image, TILT, fill=(1, 2, 3)),
        transform.coverage((128, 128), TILT),
    )
    expected = cv2.warpPerspective(image, TILT.matrix, (128, 128), borderMode=cv2.BORDER_REPLICATE)
    assert np.abs(warped.astype(int) - expected)[covered].max() <= 1
    assert 0.5 < covered.mean() < 0.95 and (warped[~covered] == (1, 2, 3)).all()
    assert_same(xp.run(transform.warp, np.ones((128, 128), np.float32), TILT), covered.astype(np.float32))


@pytest.mark.parametrize("order", [0, 1, 3])
def test_identity_and_whole_pixel_shifts_are_exact(xp, order):
    image = np.random.default_rng(0).normal(size=(20, 37)).astype(np.float32)
    image[8, 20] = np.nan
    np.testing.assert_array_equal(xp.run(transform.warp, image, np.eye(3), order=order), image)
    np.testing.assert_array_equal(xp.run(transform.resize, image, image.shape, order=order), image)
    moved = xp.run(
        transform.warp, image, Translation.from_parts(translation=(3, -2)), order=order, border="wrap"
    )
    np.testing.assert_array_equal(moved, np.roll(image, (-2, 3), (0, 1)))
    turned = xp.run(transform.rotate, image, np.pi / 2, shape="fit", order=order)
    assert_same(turned, np.rot90(image, -1))


def test_a_fitted_canvas_holds_everything_and_no_more():
    turn = Similarity.from_parts(angle=0.5, scale=1.5, translation=(-400, 90))
    covered = transform.warp(np.ones((40, 60), bool), turn, shape="fit")
    assert covered.sum() == pytest.approx(40 * 60 * 1.5**2, rel=0.005)
    assert covered[:2].any() and covered[-2:].any() and covered[:, :2].any() and covered[:, -2:].any()
    with pytest.raises(ValueError, match="infinity"):
        transform.warp(covered, [[1, 0, 0], [0, 1, 0], [-0.02, 0, 1]], shape="fit")
    with pytest.raises(ValueError, match="limit"):
        transform.warp(covered, Similarity.from_parts(scale=1e5), shape="fit")


def test_each_image_of_a_batch_may_have_its_own_transform(xp):
    batch, turns = np.stack([photo("camera", 16)] * 2), [Rigid.from_parts(angle=a) for a in (0.1, -0.3)]
    expected = np.stack([transform.warp(batch[0], turn) for turn in turns])
    assert_same(xp.run(transform.warp, batch, turns), expected, mismatch=0.002)


@pytest.mark.parametrize("side", [1, 1023, 1025, 4097])
def test_long_sides_are_the_same_on_every_back_end(xp, side):
    strip = np.random.default_rng(0).random((4, side)).astype(np.float32)
    for image in (strip, strip.T):
        for call in (
            lambda x: transform.resize(x, [max(2, length // 3) for length in x.shape]),
            lambda x: transform.warp(x, Similarity.from_parts(scale=1.0003, translation=(0.3, 0.2))),
        ):
            with backend.portable():
                expected = call(image)
            assert_same(xp.run(call, image), expected)


@pytest.mark.parametrize("order", [1, 3])
def test_a_warp_that_shrinks_does_not_alias(xp, order):
    chequer = (np.indices((64, 96)).sum(axis=0) % 2).astype(np.float32)
    quarter = xp.run(transform.warp, chequer, np.diag([0.25, 0.25, 1]), shape=(16, 24), order=order)
    np.testing.assert_allclose(quarter, 0.5, atol=0.025)
    for matrix in (np.diag([1, 0.5, 1]), np.array([[0.2, 0.1, 0], [-0.1, 0.2, 9], [0.004, 0, 1]])):
        warped = xp.run(transform.warp, chequer, matrix, order=order, fill=np.nan)
        inner = warped[ndimage.binary_erosion(np.isfinite(warped))]
        assert inner.size > 100 and np.abs(inner - 0.5).max() < 0.05


def test_a_warp_shrinks_by_a_whole_factor_as_resize_does(xp):
    image, matrix = photo().astype(np.float32), np.array([[0.25, 0, -0.375], [0, 0.25, -0.375]])
    warped, resized = xp.run(transform.warp, image, matrix, shape=(32, 32)), transform.resize(image, (32, 32))
    np.testing.assert_allclose(warped[1:-1, 1:-1], resized[1:-1, 1:-1], atol=1e-3)


@pytest.mark.parametrize(
    "matrix", [np.zeros((3, 3)), [[0.1, 0.3, 5], [0.7, 2.1, 1], [0, 0, 1]], np.full((3, 3), np.nan)]
)
def test_a_singular_matrix_is_refused_or_shows_it(xp, matrix):
    image, matrix = np.ones((9, 40), np.uint8), np.array(matrix)
    with pytest.raises(ValueError, match="invertible"):
        xp.run(transform.warp, image, matrix, shape="fit")
    with pytest.raises(ValueError, match="invertible"):
        xp.run(transform.warp, image, matrix.tolist())
    if xp.name not in ("numpy", "portable"):
        assert (xp.run(transform.warp, image, matrix, fill=7, border="mirror") == 7).all()
        assert not xp.run(transform.coverage, (9, 40), matrix).any()


def test_a_batch_takes_an_angle_for_each_image(xp):
    batch = np.arange(50, dtype=np.uint8).reshape(2, 5, 5)
    turned = xp.run(transform.rotate, batch, np.array([np.pi / 2, np.pi]))
    assert turned.tolist() == [np.rot90(batch[0], -1).tolist(), np.rot90(batch[1], 2).tolist()]


@pytest.mark.parametrize("turns", [1, 2, 3, -4])
def test_quarter_turns_blend_nothing(turns):
    mask = np.float32(np.random.default_rng(0).random((90, 140)) > 0.5)
    assert np.array_equal(transform.rotate(mask, turns * np.pi / 2, shape="fit"), np.rot90(mask, -turns))


@pytest.mark.only("numpy", "portable")
def test_a_missing_pixel_spoils_all_four_taps_of_a_slight_shift(xp):
    image = np.ones((16, 16), np.float32)
    image[8, 8] = np.nan
    assert np.isnan(xp.run(transform.warp, image, [[1, 0, 1e-4], [0, 1, 0]], order=3)).sum() == 4
