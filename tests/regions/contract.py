import numpy as np

from tests.shared.contracts import color_photo, entry, gray_photo


def dark_regions():
    return (gray_photo()[0] < 100,)


entry("regions.label", inputs=dark_regions, whole_batch=True, budget=(5, 0))
for name, launches in (("distance", 3), ("fill_holes", 20)):
    entry(f"regions.{name}", inputs=dark_regions, whole_batch=True, budget=(launches, 0))
for name, launches in (("erode", 1), ("dilate", 1), ("opening", 2), ("closing", 2)):
    entry(f"regions.{name}", lambda f, image: f(image, 2.5), whole_batch=True, budget=(launches, 0))
entry("regions.remove_small", lambda f, mask: f(mask, 9), dark_regions, whole_batch=True, budget=(14, 0))
entry(
    "regions.threshold",
    lambda f, image: (f(image), f(image, method="sauvola")),
    unitless=True,
    whole_batch=True,
    budget=(16, 0),
    mismatch=0.001,
)
entry("regions.split_touching", inputs=dark_regions, budget=(29, 4))
entry("regions.watershed", inputs=lambda: (*gray_photo(), gray_photo()[0] < 30), budget=(10, 1))
entry("regions.measure", inputs=lambda: (gray_photo()[0] // np.int32(64), *color_photo()), budget=(41, 3))
