from tests.shared.contracts import entry

entry("color.to_gray", syncs=0, mismatch=0.002)
entry("color.convert", lambda f, image: f(image, "rgb", "lab"), syncs=0)
entry("color.histogram", lambda f, image: f(image, bins=16, per=(16, 32)), syncs=0)
