from tests.shared.contracts import entry

entry("color.to_gray", whole_batch=True, budget=(1, 0), mismatch=0.002)
entry("color.convert", lambda f, image: f(image, "rgb", "lab"), whole_batch=True, budget=(1, 0))
entry("color.histogram", lambda f, image: f(image, bins=16, per=(16, 32)), whole_batch=True, budget=(3, 0))
