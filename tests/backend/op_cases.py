import numpy as np

from tests.shared.ops import case
from xpcv.backend.dtypes import round_into


@case(round_into, examples=4)
def halves_and_overshoots(make):
    values = (3 * make.values(make.shape(), holes=True)).round() / 2 - 50
    return make.each((values, np.dtype("u1")), (301 * values, np.dtype("u2")))
