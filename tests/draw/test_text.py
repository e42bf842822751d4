import numpy as np
from PIL import Image, ImageDraw, ImageFont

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


def test_text_is_cut_at_the_border_and_has_its_lines():
    page, words = np.full((120, 160), 90, np.uint8), "Wave 1\n\nqy"
    whole = xpcv.draw.text(page, words, (30, 20), size=20)
    part = xpcv.draw.text(page[30:80, 40:70], [words, "", "far"], [(-10, -10), (5, 5), (900, 0)], size=20)
    assert np.array_equal(part, whole[30:80, 40:70]) and (part != 90).any()
    assert (whole[50:65] == 90).all() and (whole[75:] == 255).any()


def test_letters_that_the_font_lacks_stay_legible():
    page = np.zeros((30, 120), np.uint8)
    assert np.array_equal(*(xpcv.draw.text(page, words, (2, 2)) for words in ("5 µm café", "5 um cafe")))


def test_a_letter_is_blended_as_pillow_draws_it():
    page = np.random.default_rng(0).integers(0, 256, (50, 50, 3), np.uint8)
    for color, rim in (((250, 130, 7), "black"), ((0, 20, 127), "white")):
        expected = Image.fromarray(page)
        font = ImageFont.load_default(32)
        ImageDraw.Draw(expected).text((9, 4), "g", color, font, stroke_width=2, stroke_fill=rim)
        drawn = xpcv.draw.text(page, "g", (9, 4), size=32, color=color)
        assert np.abs(drawn - np.array(expected, int)).max() <= 1
