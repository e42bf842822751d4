"""hostcupy against NumPy."""

import cupy
import hostcupy
import numpy as np
import pytest

pytestmark = pytest.mark.only("cupy")

RNG = np.random.default_rng(0)
A, STACK = RNG.normal(size=(37, 41)), RNG.normal(size=(3, 5, 4, 4))


def product(factors):
    return factors[0] * factors[1][..., None, :] @ factors[2]


def added_at(xp, a):
    out = xp.zeros(7)
    xp.add.at(out, xp.arange(a.size) % 7, a.ravel())
    return out


CASES = {
    "elementwise": lambda xp, a, s: xp.where(a > 0, xp.sqrt(abs(a)), a[::-1] % 0.3).astype("float32"),
    "half": lambda xp, a, s: a.astype("float16") * 2,
    "reduce": lambda xp, a, s: a.sum(0) + a.argmax(0) + a.min(),
    "scan": lambda xp, a, s: a.cumsum() + a.cumsum(1).ravel() + (a > 0).cumsum(),
    "mask": lambda xp, a, s: a[a > 0] + xp.nonzero(a > 0)[1],
    "scatter": lambda xp, a, s: added_at(xp, a),
    "sort": lambda xp, a, s: xp.sort(a, axis=0) + xp.argsort(a.round(), kind="stable") + xp.lexsort(a[:2]),
    "searchsorted": lambda xp, a, s: xp.searchsorted(xp.sort(a[0]), a),
    "unique": lambda xp, a, s: xp.unique(a.round(1)),
    "matmul": lambda xp, a, s: a.T @ a[:, :7],
    "batched matmul": lambda xp, a, s: s @ s + s @ s[0] + s[:, :1] @ s + s @ s[0, 0],
    "integer matmul": lambda xp, a, s: (a * 9).astype(int) @ (a * 9).astype(int).T,
    "solve": lambda xp, a, s: xp.linalg.solve(s, s[::-1]) + xp.linalg.solve(s[0, 0], s[1, 1]),
    "inv": lambda xp, a, s: xp.linalg.inv(s) + xp.linalg.inv(s[0, 0]) + xp.linalg.det(s)[..., None, None],
    "cholesky": lambda xp, a, s: (
        xp.linalg.cholesky(s @ s.swapaxes(2, 3)) + xp.linalg.cholesky(a[:4] @ a[:4].T)
    ),
    "eigh": lambda xp, a, s: abs(xp.linalg.eigh(s)[1]) + xp.linalg.eigvalsh(s[0, 0], "U"),
    "svd": lambda xp, a, s: product(xp.linalg.svd(a, False)) + product(xp.linalg.svd(a.T[None], False))[0].T,
    "full svd": lambda xp, a, s: abs(xp.linalg.svd(a[:8, :9])[2]) + abs(xp.linalg.svd(a[None, :8, :9])[2]),
    "qr": lambda xp, a, s: xp.linalg.qr(s)[0] + xp.linalg.qr(a[:9, :4])[1],
    "fft": lambda xp, a, s: xp.fft.ifft(a, axis=0) + xp.fft.fft2(a) + xp.fft.irfft(xp.fft.rfft(a), 41),
    "fftn": lambda xp, a, s: xp.fft.irfftn(xp.fft.rfftn(s, (6, 5), (2, 3)) ** 2, (6, 5), (2, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_equals_numpy(name):
    found, wanted = CASES[name](cupy, cupy.asarray(A), cupy.asarray(STACK)), CASES[name](np, A, STACK)
    assert found.dtype == wanted.dtype
    np.testing.assert_allclose(found.get(), wanted, rtol=1e-6, atol=1e-9)


def test_raw_module_with_shared_memory_and_limits():
    code = """template <class T> __global__ void flip(T* x) {
      extern __shared__ double room[];
      room[threadIdx.x] = x[threadIdx.x];
      __syncthreads();
      x[threadIdx.x] = room[blockDim.x - 1 - threadIdx.x];
    }"""
    flip = cupy.RawModule(code=code, name_expressions=["flip<float>"]).get_function("flip<float>")
    x = cupy.arange(100, dtype="float32")
    flip((1,), (100,), (x,), shared_mem=800)
    assert x.tolist() == list(range(100))[::-1]
    with pytest.raises(cupy.cuda.driver.CUDADriverError, match="limits"):
        flip((1,), (100,), (x,), shared_mem=50_000)


def test_differs_from_numpy_where_a_gpu_does():
    x, target = cupy.full(1, 1 + 2**-20, "float32"), cupy.zeros(1)
    fused = cupy.ElementwiseKernel("T x, T c", "T y", "y = x * x - c")(x, x * x)
    assert float(fused[0]) == 2**-40 and float((x * 1e-30 * 1e-10)[0]) == 0
    target[cupy.zeros(3, int)] = cupy.arange(3.0)
    assert float(target[0]) != 2  # NumPy's last write wins
    assert not cupy.isfinite(cupy.linalg.inv(cupy.zeros((2, 2)))).any()


def test_what_is_not_modelled_raises():
    with pytest.raises(RuntimeError):
        cupy.random.rand(3)


def test_counting():
    with hostcupy.counting() as counts:
        float(cupy.sort(cupy.asarray(A) * 2).sum())
    assert list(counts.library) == ["thrust_sort"] and "cupy_sum" in counts.launch
    assert counts.sync.total() == counts.download.total() == counts.upload.total() == 1
    assert next(iter(counts.sync)).startswith(__file__)
