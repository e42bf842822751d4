"""The middle lines of noisy outlines. Where two bands of points overlap, every point has a near neighbour."""

from typing import NamedTuple

from xpcv._typing import Array
from xpcv.backend.arrays import host_namespace as xp
from xpcv.fit._clouds import thinned
from xpcv.fit._icp_loop import flat_generators, plane_jacobian
from xpcv.fit._normalization import EXTENT
from xpcv.geometry._matrices import cayley

# Points are averaged under a Gaussian of this width, around so many probes, which first climb so many steps.
_WIDTH, _PROBES, _CLIMBS = 0.1 * EXTENT, 64, 2
# On an outline, a typical window holds so many points, whose variance across is at most this fraction of that
# along it.
_MIN_POINTS, _MAX_THICKNESS = 8, 0.5
# The scale of the loss, in median offsets.
_SCALE = 4.0


class Ridges(NamedTuple):
    """Places on the source's middle line that run beside the target's, with their normals and gaps."""

    points: Array
    normals: Array
    gaps: Array
    # The standard error of each gap, and the offset along the line, which is large where one outline ends.
    errors: Array
    slides: Array
    # The fraction of the source's places that these are.
    share: float


def _moments(probes: Array, points: Array) -> tuple[Array, Array, Array]:
    """Around each probe: the mean, the covariance, and how many points those are worth."""
    offsets = points - probes[:, None]
    weights = xp.exp(xp.einsum("pni,pni->pn", offsets, offsets) / (-2 * _WIDTH**2)) + 1e-100
    weights /= weights.sum(axis=1, keepdims=True)
    means = weights @ points
    offsets = points - means[:, None]
    return means, (weights[..., None] * offsets).mT @ offsets, 1 / xp.sum(weights**2, axis=1)


def compare_ridges(source: Array, target: Array) -> Ridges | None:
    """Of two normalised 2-D clouds on the host, if they are outlines. Curvature moves both alike."""
    probes = thinned(source, _PROBES)
    for _ in range(_CLIMBS):  # from stray points to the outline (Comaniciu and Meer 2002)
        probes = _moments(probes, source)[0]
    (ours, own, count), (theirs, other, others) = _moments(probes, source), _moments(probes, target)
    variances, axes = xp.linalg.eigh(own + other)
    gaps, slides = ((theirs - ours)[:, None] @ axes)[:, 0].T
    normals, spread = axes[..., 0], own / count[:, None, None] + other / others[:, None, None]
    errors = xp.sqrt(xp.abs(xp.einsum("pi,pij,pj->p", normals, spread, normals)))
    beside = (xp.abs(slides) < _WIDTH / 2) & (xp.abs(gaps) < 2 * _WIDTH)
    is_thin = xp.median(variances[:, 0] - _MAX_THICKNESS * variances[:, 1]) < 0
    if not (is_thin and beside.any() and xp.median(count) >= _MIN_POINTS):
        return None
    normals, gaps = normals * xp.copysign(1, gaps)[:, None], xp.abs(gaps)
    points, normals, gaps, errors, slides = (x[beside] for x in (ours, normals, gaps, errors, xp.abs(slides)))
    return Ridges(points, normals, gaps, errors, slides, float(beside.mean()))


def close_gaps(ridges: Ridges, generality: int) -> Array:
    """The matrix that best moves the source's middle line onto the target's."""
    generators = flat_generators(ridges.points, generality, 2)
    gaps, slides = (each / (_SCALE * xp.median(each) + 1e-12) for each in (ridges.gaps, ridges.slides))
    roots = 1 / (1 + gaps**2 + slides**2)
    jacobian = roots[:, None] * plane_jacobian(ridges.points, ridges.normals, generators)
    return cayley((xp.linalg.lstsq(jacobian, roots * ridges.gaps)[0] @ generators).reshape(3, 3))
