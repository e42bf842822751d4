from tests.shared.contracts import color_photo, entry

entry("color.to_gray", whole_batch=True, budget=(1, 0), mismatch=0.002)
entry("color.convert", lambda f, image: f(image, "rgb", "lab"), whole_batch=True, budget=(1, 0))
entry("color.histogram", lambda f, image: f(image, bins=16, per=(16, 32)), whole_batch=True, budget=(3, 0))
entry("color.stretch", budget=(4, 0))
entry("color.equalize", budget=(4, 0))
entry("color.gamma", lambda f, image: f(image, 0.5), budget=(15, 0))
entry("color.clahe", lambda f, image: f(image, tiles=2), mismatch=0.01, budget=(14, 0))
entry(
    "color.match_histogram",
    inputs=lambda: (*color_photo(), color_photo()[0] // 2),
    batches=False,
    budget=(216, 0),
)
