"""The simulator must catch faults planted in real kernels, or its silence would mean nothing."""

import numpy as np
import pytest

from tests.shared.cudasim import driver
from tests.shared.cudasim.simulator import KernelError
from xpcv.backend.cuda.common import declarations, launcher
from xpcv.edges._canny import candidate_edges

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
    monkeypatch.setattr(driver, "source", lambda module: source.replace(correct, planted, 1))
    monkeypatch.setattr(driver, "_function", driver._function.__wrapped__)
    image = np.random.default_rng(0).random((1, 9, 9), np.float32)
    with pytest.raises(KernelError, match=report):
        xp.run(lambda planes: candidate_edges(planes, (1.0,), (0.1, None), (0.2, None), 0, 0), image)
