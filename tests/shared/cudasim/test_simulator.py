"""The simulator must catch faults planted in real kernels, or its silence would mean nothing."""

import numpy as np
import pytest

from tests.shared.cudasim.simulator import KernelError, RawModule
from xpcv.backend.cuda.common import declarations

pytestmark = pytest.mark.only("cudasim")


@pytest.mark.parametrize(
    ("correct", "planted", "report"),
    [
        ("__syncthreads();", "", "race"),
        ("tile.y + row < height", "tile.y + row <= height", "out-of-bounds write"),
        ("__syncthreads();", "if (thread) __syncthreads();", "divergent|race"),
    ],
)
def test_planted_fault_is_reported(correct, planted, report):
    source = declarations.source("edges.canny")
    assert correct in source
    module = RawModule(code=source.replace(correct, planted, 1), name_expressions=["grade_tiles"])
    image, level, side = np.ones((9, 9), np.float32), np.ones(1, np.float32), np.int32(9)
    arguments = image, np.empty((9, 9), np.uint8), side, side, level, level, np.float32(1)
    with pytest.raises(KernelError, match=report):
        module.get_function("grade_tiles")((1,), (32, 8), arguments)
