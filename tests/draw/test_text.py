import numpy as np

import xpcv


def test_text_lands_where_it_is_put_with_a_dark_rim(xp):
    drawn = xp.run(
        xpcv.draw.text,
        np.full((60, 90), 128, np.uint8),
        [8],
        [(45, 30)],
        size=30,
        centered=True,
        color=(255, 0, 0),
    )
    assert np.allclose(np.argwhere((drawn == (255, 0, 0)).all(axis=2)).mean(axis=0), (30, 45), atol=2)
    assert (drawn == 0).all(axis=2).any() and (drawn[:10] == 128).all()
