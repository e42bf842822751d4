import numpy as np
import skimage

import xpcv

CORNERS = np.array([(60, 30), (200, 45), (230, 220), (35, 200)])


def test_a_page_is_found_on_a_desk_and_none_on_a_bare_one(xp):
    desk = skimage.data.gravel()[:250, :260] // 2
    assert xp.run(xpcv.transform.find_page, desk).shape == (0, 2)
    sheet = xpcv.regions.from_polygons(CORNERS, desk.shape) > 0
    image = xpcv.draw.text(
        np.where(sheet, np.uint8(220), desk), "some\nlines of\nprint", (80, 70), size=24, color=(0, 0, 0)
    )
    assert np.abs(xp.run(xpcv.transform.find_page, image) - CORNERS).max() < 1.5


def test_ragged_patches_of_real_photos_are_no_pages(data):
    for name in "101087", "42012":
        assert len(xpcv.transform.find_page(xpcv.io.read(data / f"bsds500/images/val/{name}.jpg"))) == 0


def test_a_ruled_frame_on_a_flat_form_is_no_page(xp):
    form = np.full((200, 160), 240, np.uint8)
    form[30:180, 20:140] = 0
    form[36:174, 26:134] = 240
    assert xp.run(xpcv.transform.find_page, form).shape == (0, 2)
