from tests.shared.ops import case
from xpcv.learn._svm import intersections


@case(intersections, examples=6)
def histograms(make):
    _, rows, depth = make.shape()
    return make.values((rows, depth)), make.values((make.choice(1, 31, 40), depth))
