from tests.ops.registry import case
from xpcv.backend.borders import INDEX_BORDERS
from xpcv.filters.rank import window_medians


@case(window_medians, tolerance=0, examples=20)
def median(make):
    window = make.each((3, 3), (5, 5), (4, 3), (7, 1), (8, 9))
    shape = (2, 3, 530) if make.example == 4 else (*make.shape()[:2], make.choice(3, 37, 70))
    stack = make.values((*shape, make.choice(1, 2)), make.each("u1", "f4"), holes=make.example > 9)
    return stack // make.choice(1, 1, 64), window, make.choice(*INDEX_BORDERS)
