import numpy as np

from tests.ops.registry import case
from xpcv.edges.detectors import grade_edges
from xpcv.edges.learned import keep_crests
from xpcv.edges.linking import link_edges
from xpcv.edges.ridges import TIE
from xpcv.filters.taps import gaussian_taps


@case(grade_edges, mismatch=0.001)
def grading(make):
    planes = make.values(make.shape(), holes=True)
    low = np.linspace(1, 5, len(planes), dtype=np.float32)
    return planes, gaussian_taps(make.each(1.0, 0.0, 2.2)), low, 3 * low, TIE


@case(keep_crests, mismatch=0.001, examples=6)
def crests(make):
    shape = make.shape()
    return make.values(shape) / 200 - 0.1, make.values(shape), TIE


@case(link_edges)
def linking(make):
    shape = make.each(make.shape(), (2, 9, 200), (1, 30, 128))
    return (make.mask(shape) * (1 + (make.rng.random(shape) < 0.02)).astype(np.uint8),)
