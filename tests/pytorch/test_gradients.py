"""Gradients through xpcv, against finite differences."""

import numpy as np
import pytest

import xpcv
from tests.shared.contracts import load
from tests.shared.support import assert_same, photo
from xpcv import color, features, filters, fit, flow, geometry, transform
from xpcv.backend.arrays import arrays_in, map_arrays
from xpcv.backend.autograd.support import DIFFERENTIABLE, DISCRETE

torch = pytest.importorskip("torch")

RNG = np.random.default_rng(0)
GRAY, RGB, NCHW = (RNG.uniform(0.1, 0.9, shape) for shape in ((9, 11), (6, 7, 3), (2, 3, 6, 7)))
MATRIX = np.array([[0.93, 0.11, 0.37], [-0.08, 1.04, -0.21], [0.004, -0.003, 1]])
POINTS = RNG.uniform(0, 50, (7, 2))
MOVED = geometry.Homography(MATRIX)(POINTS) + RNG.normal(0, 0.3, (7, 2))
RING = 20 + 9 * np.column_stack([np.cos(np.arange(7)), np.sin(np.arange(7))]) + RNG.normal(0, 0.3, (7, 2))
SCENE = RNG.uniform((-1, -1, 3), (1, 1, 6), (20, 3))
STEREO = [
    50 * each[:, :2] / each[:, 2:] + RNG.normal(0, 0.01, (20, 2))
    for each in (SCENE, SCENE + np.array([1, 0.2, 0.3]))
]
WEIGHTS = RNG.uniform(0.5, 2, 7)

OF_AN_IMAGE = {
    "box": lambda x, **axis: filters.box(x, 3, **axis),
    "wide box": lambda x, **axis: filters.box(x, 41, **axis),
    "gaussian": lambda x, **axis: filters.gaussian(x, 1.2, **axis),
    "gaussian, constant": lambda x, **axis: filters.gaussian(x, 0.8, border="constant", fill=0.5, **axis),
    "gaussian, wrapped": lambda x, **axis: filters.gaussian(x, 4, border="wrap", **axis),
    "derivative": lambda x, **axis: filters.derivative(x, "x", scheme="forward", **axis),
    "difference": lambda x, **axis: filters.difference_of_gaussians(x, 0.7, 1.5, **axis),
    "gradient": filters.gradient,
    "laplacian": filters.laplacian,
    "laplacian_of_gaussian": lambda x, **axis: filters.laplacian_of_gaussian(x, 1, **axis),
    "pad": lambda x, **axis: filters.pad(x, 2, **axis),
    "sharpen": filters.sharpen,
    "sobel": lambda x, **axis: filters.sobel(x, **axis).magnitude,
    "convolve": lambda x, **axis: filters.convolve(x, MATRIX, **axis),
    "to_gray": color.to_gray,
    "shrink": lambda x, **axis: transform.resize(x, (4, 3), **axis),
    "enlarge": lambda x, **axis: transform.resize(x, (10, 13), order=3, **axis),
    "pyramid": transform.pyramid,
    "warp": lambda x, **axis: transform.warp(x, MATRIX, **axis),
    "warp, mirrored": lambda x, **axis: transform.warp(x, MATRIX, shape=(12, 14), border="mirror", **axis),
    "warp, cubic": lambda x, **axis: transform.warp(x, MATRIX, order=3, fill=0.3, **axis),
    "warp, shrinking": lambda x, **axis: transform.warp(x, np.diag([0.4, 0.4, 1]) @ MATRIX, **axis),
    "rotate": lambda x, **axis: transform.rotate(x, 0.3, **axis),
    "harris": features.harris,
    "structure_tensor": features.structure_tensor,
    "hog": lambda x, **axis: features.hog(x, cell=3, **axis),
}
CALLS = {
    **{name: (call, GRAY) for name, call in OF_AN_IMAGE.items()},
    **{f"{name}, RGB": (call, RGB) for name, call in OF_AN_IMAGE.items()},
    **{f"{name}, NCHW": (lambda x, f=call: f(x, channel_axis=1), NCHW) for name, call in OF_AN_IMAGE.items()},
    **{
        f"{a} to {b}": (lambda x, a=a, b=b: color.convert(x, a, b), color.convert(RGB, "rgb", a))
        for space in ("hsv", "lab", "luv", "xyz")
        for a, b in (("rgb", space), (space, "rgb"))
    },
    "kernel": (filters.correlate, GRAY, RNG.random((3, 4))),
    "large kernel": (filters.convolve, GRAY, RNG.random((17, 17))),
    "kernel of rank one": (filters.convolve, RGB, np.outer([1.0, 2, 1], [1.0, 0, -1])),
    "matrix": (transform.warp, RGB, MATRIX),
    "matrices": (
        lambda x, m: transform.warp(x, m, channel_axis=1),
        NCHW,
        np.stack([MATRIX, MATRIX.T])[:, :2] * 0.9,
    ),
    "homography": (lambda x, m: transform.warp(x, geometry.Homography(m).inverse, order=3), GRAY, MATRIX),
    "angles": (lambda x, angles: transform.rotate(x, angles, channel_axis=1), NCHW, np.array([0.3, -1.1])),
    "remap": (transform.remap, RGB, RNG.uniform(-1, 7, (4, 5, 2))),
    "match_template": (features.match_template, GRAY, RNG.random((3, 4))),
    "points": (lambda m, points: geometry.Homography(m)(points), MATRIX, POINTS),
    **{
        kind.__name__: (
            lambda a, b, w, kind=kind: fit.least_squares(kind, a, b, weights=w).model.matrix,
            POINTS,
            MOVED,
            WEIGHTS,
        )
        for kind in (
            geometry.Translation,
            geometry.Rigid,
            geometry.Similarity,
            geometry.Affine,
            geometry.Homography,
        )
    },
    "Line": (lambda a, w: fit.least_squares(geometry.Line, a, weights=w).model, POINTS * (1, 0.1), WEIGHTS),
    "Plane": (lambda a: fit.least_squares(geometry.Plane, a).model, RNG.random((9, 3)) * (9, 7, 1)),
    "Fundamental": (lambda a, b: fit.least_squares(geometry.Fundamental, a, b).model, *STEREO),
    "Circle": (lambda a, w: fit.least_squares(geometry.Circle, a, weights=w).model, RING, WEIGHTS),
}


def variables(*arrays, dtype=torch.float64):
    return [torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]


def flat(result):
    return torch.cat([array.reshape(-1) for array in arrays_in(result)])


@pytest.mark.parametrize("name", CALLS)
def test_values_are_numpys_and_gradients_are_right(name):
    call, *inputs = CALLS[name]
    for dtype in ("float64", "float32"):
        result = call(*variables(*inputs, dtype=getattr(torch, dtype)))
        assert_same(xpcv.backend.to_numpy(result), call(*(x.astype(dtype) for x in inputs)), tolerance=1e-4)
    assert torch.autograd.gradcheck(lambda *x: flat(call(*x)), variables(*inputs), fast_mode=True)


@pytest.mark.parametrize("level", [0.0, 0.5])
@pytest.mark.parametrize(
    "name", [name for name, (_, x, *_) in CALLS.items() if x.shape in (GRAY.shape, RGB.shape)]
)
def test_flat_images_give_finite_gradients(name, level):
    call, image, *rest = CALLS[name]
    inputs = variables(np.full_like(image, level), *rest, dtype=torch.float32)
    assert all(each.isfinite().all() for each in torch.autograd.grad(flat(call(*inputs)).sum(), inputs))


def test_the_slope_of_dense_flow():
    a, b = (photo("camera")[40:88, x : x + 64] / 255 for x in (40, 41))
    change = filters.gaussian(RNG.normal(size=a.shape), 3)
    (varied,) = variables(b)
    result = flow.lucas_kanade(torch.tensor(a), varied)
    np.testing.assert_allclose(result.detach(), flow.lucas_kanade(a, b), atol=0.02)
    result[8:-8, 8:-8, 0].mean().backward()
    ends = [flow.lucas_kanade(a, b + step * change)[8:-8, 8:-8, 0].mean() for step in (-0.003, 0.003)]
    assert (varied.grad.numpy() * change).sum() == pytest.approx((ends[1] - ends[0]) / 0.006, rel=0.1)
    blank = variables(0 * a, 0 * b)
    assert all(each.isfinite().all() for each in torch.autograd.grad(flow.lucas_kanade(*blank).sum(), blank))


def test_a_matrix_leaves_the_identity():
    (matrix,) = variables(np.eye(3))
    transform.warp(np.tile(np.arange(8.0), (8, 1)), matrix)[2:5, 2:5].sum().backward()
    assert matrix.grad[0, 2] == pytest.approx(-9)


def test_second_derivatives():
    assert torch.autograd.gradgradcheck(
        lambda x: filters.gaussian(x, 1) ** 2, variables(GRAY), fast_mode=True
    )


@pytest.mark.parametrize("entry", load().values(), ids=lambda entry: entry.name)
def test_no_gradient_is_dropped_in_silence(entry):
    def learned(array):
        if array.dtype.kind not in "biuf":
            return array
        is_real = array.dtype.kind == "f" or (entry.images and array.dtype == np.uint8)
        return torch.tensor(
            array / 255 if array.dtype == np.uint8 and is_real else array.copy()
        ).requires_grad_(is_real)

    inputs = map_arrays(learned, entry.inputs())
    try:
        result = entry(*inputs)
    except ValueError as error:
        assert "detach" in str(error) and entry.name not in (*DIFFERENTIABLE, *DISCRETE)
    else:
        floats = [x for x in arrays_in(result) if torch.is_tensor(x) and x.is_floating_point()]
        needed = any(torch.is_tensor(x) and x.requires_grad for x in arrays_in(inputs))
        assert all(x.requires_grad == needed for x in floats)
    with torch.no_grad():
        entry(*inputs)


def test_other_parameters_and_forward_mode_are_refused():
    with pytest.raises(ValueError, match=r"sigma.*detach"):
        filters.gaussian(torch.tensor(GRAY), variables(1.0)[0])
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="forward-mode"):
        filters.gaussian(torch.autograd.forward_ad.make_dual(*torch.ones(2, 5, 5)), 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_learned", [False, True])
def test_half_precision(dtype, is_learned):
    image = torch.tensor(RGB, dtype=dtype, requires_grad=is_learned)
    with torch.autocast("cpu"):
        blurred, response = filters.gaussian(image, 1), features.harris(image)
    assert (blurred.dtype, response.dtype, blurred.requires_grad) == (dtype, torch.float32, is_learned)
    np.testing.assert_allclose(blurred.detach().float(), filters.gaussian(RGB, 1), atol=0.01)


@pytest.mark.parametrize("name", ["gaussian", "sobel", "warp", "shrink", "harris"])
@pytest.mark.parametrize(
    "wrap", [torch.vmap, lambda f: torch.compile(f, backend="aot_eager")], ids=["vmap", "compile"]
)
def test_inside_vmap_and_compile(name, wrap):
    call, batch = lambda x: OF_AN_IMAGE[name](2 * x) ** 2, variables(NCHW[0], dtype=torch.float32)
    got, expected = wrap(call)(*batch), call(*batch)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), batch) for each in (got, expected)))


def test_gradients_for_each_sample():
    def loss(x):
        return (transform.warp(filters.gaussian(x, 1), MATRIX) ** 2).sum()

    (batch,) = variables(NCHW[0])
    torch.testing.assert_close(
        torch.vmap(torch.func.grad(loss))(batch), *torch.autograd.grad(loss(batch), batch)
    )
