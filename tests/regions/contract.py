from tests.shared.contracts import color_photo, entry, gray_photo


def dark_regions():
    return (gray_photo()[0] < 100,)


entry("regions.label", inputs=dark_regions, whole_batch=True, budget=(9, 0))
for name in ("distance", "fill_holes"):
    entry(f"regions.{name}", inputs=dark_regions, whole_batch=True, budget=(0, 0))
for name in ("erode", "dilate", "opening", "closing"):
    entry(f"regions.{name}", lambda f, image: f(image, 2.5), whole_batch=True, budget=(0, 0))
entry("regions.remove_small", lambda f, mask: f(mask, 9), dark_regions, whole_batch=True, budget=(18, 0))
entry(
    "regions.threshold",
    lambda f, image: (f(image), f(image, method="sauvola")),
    unitless=True,
    whole_batch=True,
    budget=(21, 0),
    mismatch=0.001,
)
entry("regions.split_touching", inputs=dark_regions, budget=(33, 8))
entry("regions.watershed", inputs=lambda: (*gray_photo(), gray_photo()[0] < 30), budget=(12, 3))
entry("regions.measure", inputs=lambda: (gray_photo()[0] // 64, *color_photo()), budget=(56, 9))
