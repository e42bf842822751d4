import numpy as np

from tests.shared.contracts import color_photo, entry, exempt, gray_photo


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

exempt("a result", "regions.Contours")
entry("regions.contours", lambda f, image: f(image, level=99.5), gray_photo, batches=False, budget=(5, 1))
entry(
    "regions.from_polygons",
    lambda f, p: f(p, (9, 12)),
    lambda: (np.array([[1.0, 1], [9, 2], [4, 7.5]]),),
    images=False,
    budget=(10, 2),
)
entry("regions.threshold_level", lambda f, image: f(image, classes=3), gray_photo, budget=(30, 1))
entry("regions.skeleton", inputs=dark_regions, budget=(1, 1))
entry("regions.outlines", inputs=dark_regions, budget=(12, 0))
entry("regions.clear_border", inputs=dark_regions, budget=(27, 2))
entry("regions.relabel", inputs=dark_regions, budget=(33, 2))
entry("regions.expand", lambda f, mask: f(mask, 2), dark_regions, budget=(60, 0))
