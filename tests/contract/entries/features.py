from tests.contract.registry import entry, exempt, gray_photo

exempt("a result", "features.Keypoints")
entry("features.peaks", lambda f, response: f(response, count=9, min_distance=2), gray_photo, syncs=2)
