import numpy as np

from tests.ops.registry import case
from xpcv.cluster.neighbors import nearest


@case(nearest, examples=12, tolerance=0)
def neighbors(make):
    """Small whole numbers far from zero: exact distances, many ties, and no precision left for products."""
    size, others = make.each(3, 1, 5, 37, 3, 128), make.choice(1, 7, 70, 150)
    dtype = np.float64 if make.example % 4 == 3 else np.float32
    queries, references = (
        (1e5 + make.rng.integers(0, 6, (count, size))).astype(dtype)
        for count in (make.choice(1, 33, 140), others)
    )
    if make.example % 5 == 4:
        queries[0, 0] = references[-1, 0] = np.nan
    return queries, references, min(others, make.each(1, 1, 2, 9, 1))
