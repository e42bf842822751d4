import numpy as np

from tests.ops.registry import case
from xpcv.fit import alignment


@case(alignment.step_onto_planes, examples=4)
def matched(make):
    targets, normals = make.rng.normal(size=(2, 90, 3))
    rows, owners = make.rng.integers(90, size=(2, 90), dtype=np.int32)
    moved, ways = (
        targets[rows] + make.rng.normal(0, 0.1, (90, 3)),
        np.array(alignment._generators(make.example, 3)),
    )
    return moved, rows, make.rng.random(90), targets, normals, owners, ways, "geman_mcclure", 0.5, 0.8
