import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize("extra", ["cuda12", "cuda13"])
def test_the_cuda_extras_refuse_a_cupy_that_cannot_scatter_int64(extra):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    (cupy,) = map(Requirement, project["optional-dependencies"][extra])
    assert "14.2.0" in cupy.specifier and "14.1.9" not in cupy.specifier
