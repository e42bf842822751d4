from tests.shared.contracts import entry, exempt, gray_photo

PATCH = gray_photo()[0][10:21, 20:31]


def xy_of(found):
    """Responses are in the image's units, but positions must not depend on them."""
    return [each.xy for each in found] if isinstance(found, list) else found.xy


exempt("a result", "features.Keypoints")
entry(
    "features.peaks",
    lambda f, response: f(response, count=9, min_distance=2),
    gray_photo,
    whole_batch=True,
    budget=(13, 1),
)

exempt("a result", "features.StructureTensor")
entry("features.structure_tensor", whole_batch=True, budget=(12, 0))
entry("features.harris", whole_batch=True, budget=(2, 0))
entry(
    "features.corners",
    lambda f, image: xy_of(f(image, count=12)),
    unitless=True,
    whole_batch=True,
    budget=(12, 1),
    tolerance=1e-4,
)
entry(
    "features.sift",
    lambda f, image: xy_of(f(image, count=20)),
    unitless=True,
    whole_batch=True,
    budget=(16, 2),
    tolerance=1e-4,
)
entry(
    "features.blobs",
    lambda f, image: xy_of(f(image, count=9)),
    unitless=True,
    tolerance=1e-4,
    budget=(85, 2),
)
entry(
    "features.harris_laplace",
    lambda f, image: xy_of(f(image, count=9)),
    unitless=True,
    tolerance=1e-4,
    budget=(135, 4),
)
entry(
    "features.dense_sift",
    lambda f, image: f(image, step=16),
    whole_batch=True,
    budget=(40, 0),
    tolerance=1e-4,
)

exempt("a result", "features.Matches", "features.Placements")
entry("features.hog", unitless=True, whole_batch=True, budget=(3, 0), tolerance=1e-4)
entry(
    "features.match_template",
    lambda f, image: f(image, PATCH),
    unitless=True,
    whole_batch=True,
    budget=(17, 0),
    tolerance=1e-4,
)
entry(
    "features.match_rotated",
    lambda f, image: f(image, PATCH, count=1),
    gray_photo,
    tolerance=1e-3,
    budget=(90, 1),
)
entry(
    "features.match",
    inputs=lambda: (gray_photo()[0][::2], gray_photo()[0][1::2]),
    images=False,
    whole_batch=True,
    budget=(6, 1),
)
entry("features.orb", lambda f, image: f(image, count=6), gray_photo, batches=False, budget=(62, 3))
