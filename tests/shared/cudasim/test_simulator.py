"""The simulator must catch faults planted in real kernels, or its silence would mean nothing."""

import numpy as np
import pytest

import xpcv
from tests.shared.cudasim.simulator import KernelError, RawModule
from xpcv.backend.cuda.common import declarations, launcher

pytestmark = pytest.mark.only("cudasim")


@pytest.mark.parametrize(
    ("correct", "planted", "report"),
    [
        ("__syncthreads();", "", "race"),
        ("row < min(TILE_ROWS", "row <= min(TILE_ROWS", "out-of-bounds write"),
        ("__syncthreads();", "if (threadIdx.x) __syncthreads();", "divergent|race"),
    ],
)
def test_planted_fault_is_reported(xp, monkeypatch, correct, planted, report):
    source = declarations.source("edges.canny")
    assert correct in source
    monkeypatch.setattr(launcher.driver, "plans", {})
    monkeypatch.setattr(
        simulator, "RawModule", lambda code, **rest: RawModule(code=code.replace(correct, planted, 1), **rest)
    )
    with pytest.raises(KernelError, match=report):
        xp.run(xpcv.edges.canny, np.random.default_rng(0).random((9, 9), np.float32))
