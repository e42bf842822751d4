import numpy as np
import pytest

import xpcv
from tests.shared.boards import TURNS, looking_at_board, photograph
from tests.shared.support import photo
from xpcv import camera

BOARD = camera.chessboard_points((7, 5))


@pytest.mark.parametrize(("turn", "blur"), [(TURNS[0], 0.7), ((0.2, 0.95, 0.4), 0.7), (TURNS[2], 2.5)])
def test_corners_are_found_in_order_within_a_tenth_of_a_pixel(xp, turn, blur):
    view = looking_at_board(turn)
    found = xp.run(camera.find_chessboard, photograph(view, blur=blur), (7, 5))
    assert np.linalg.norm(found - view.project(BOARD), axis=1).mean() < 0.1


def test_boards_that_are_large_turned_or_among_clutter():
    view = looking_at_board((0.1, 0.2, 3))
    image, truth = photograph(view), view.project(BOARD)[::-1]
    large = xpcv.transform.resize(image, (1920, 2560), order=3)
    assert np.abs((camera.find_chessboard(large, (7, 5)) + 0.5) / 8 - 0.5 - truth).max() < 0.25
    cluttered = np.hstack([image, photo("brick", 1)[:240], photo("gravel", 1)[:240]])
    assert np.abs(camera.find_chessboard(cluttered, (7, 5)) - truth).max() < 0.25
    assert camera.find_chessboard(image, (5, 7)).shape == (35, 2)


def test_only_the_whole_board_of_the_right_size_counts():
    image = photograph(looking_at_board(TURNS[0]))
    for picture, size in [
        (image, (6, 5)),
        (image, (8, 5)),
        (image, (3, 3)),
        (image[:, :200], (7, 5)),
        (photo(), (3, 3)),
    ]:
        assert camera.find_chessboard(picture, size).shape == (0, 2)


@pytest.mark.parametrize("turns", range(4))
def test_the_first_corner_is_the_same_however_the_board_is_turned(xp, turns):
    board = np.pad(np.indices((5, 8)).sum(0) % 2, 1, constant_values=1).repeat(10, 0).repeat(10, 1)
    first_square = np.zeros(board.shape, bool)
    first_square[15:25, 15:25] = True
    found = xp.run(camera.find_chessboard, np.rot90(200 * board, turns).astype(np.uint8), (7, 4))
    np.testing.assert_allclose(found[0], np.argwhere(np.rot90(first_square, turns)).mean(0)[::-1], atol=0.1)
