import numpy as np

from tests.shared.contracts import entry
from xpcv.backend.arrays import is_cupy, like
from xpcv.backend.constants import cached_on_device

MATRIX = np.array([[0.9, 0.21, 3.3], [-0.1, 1.1, -2.1], [0.001, 0.0003, 1]])
XY = np.random.default_rng(0).uniform(-3, 60, (9, 20, 2)).astype(np.float32)
# A sum that ends at a half may round either way.
ROUNDING = {"mismatch": 0.002}


@cached_on_device
def map_beside(image):
    """A video loop uploads its map once."""
    return like(XY, image)


entry("transform.warp", lambda f, image: f(image, MATRIX), whole_batch=True, budget=(1, 0), **ROUNDING)
entry(
    "transform.rotate",
    lambda f, image: f(image, 0.3, shape="fit"),
    whole_batch=True,
    budget=(1, 0),
    **ROUNDING,
)
entry(
    "transform.remap",
    lambda f, image: f(image, map_beside(image) if is_cupy(image) else XY.tolist()),
    whole_batch=True,
    budget=(1, 0),
    **ROUNDING,
)
entry("transform.resize", lambda f, image: f(image, (19, 91)), whole_batch=True, budget=(1, 0), **ROUNDING)
entry(
    "transform.pyramid",
    lambda f, image: tuple(f(image, levels=3)),
    whole_batch=True,
    budget=(6, 0),
    **ROUNDING,
)
entry(
    "transform.rectify",
    lambda f, image: f(image, [(5, 3), (60, 8), (66, 41), (2, 44)]),
    **ROUNDING,
    budget=(1, 0),
)
entry(
    "transform.coverage",
    lambda f, matrix: f((30, 40), matrix),
    lambda: (MATRIX,),
    images=False,
    whole_batch=True,
    budget=(33, 0),
)
entry(
    "transform.fit_canvas",
    lambda f, matrix: f((30, 40), matrix),
    lambda: (MATRIX,),
    images=False,
    budget=(2, 2),
)


def sheet():
    image = np.full((50, 60), 40, np.uint8)
    image[8:40, 12:50] = 200
    return (image,)


entry("transform.find_page", inputs=sheet, batches=False, budget=(14, 1))
