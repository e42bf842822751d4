"""What a user's type checker sees."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import numpy as np
import xpcv

image = np.zeros((9, 9))
lines = xpcv.hough.lines(xpcv.edges.canny(image))
reveal_type(lines.rho)
np.asarray(xpcv.filters.gaussian(image, (1, 2)) * 2).sum()
lines.rh0  # wrong
xpcv.edges.canny(image, sigmaa=1)  # wrong
xpcv.filters.gaussian(image, 1, border="reflect")  # wrong
xpcv.edges.kanny  # wrong
"""


def test_mypy_knows_results_and_rejects_wrong_names(tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--cache-dir=.mypy_cache/user", path]
    report = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2]).stdout
    rejected = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert rejected == {i for i, line in enumerate(PROGRAM.splitlines(), 1) if "# wrong" in line}, report
    assert "_typing.Array" in report.splitlines()[0]
