"""The manual's programs run, and make the pictures that their pages show."""

import re
from pathlib import Path

import numpy as np
import pytest

import xpcv
from docs.build import ROOT, programs, run_page

PAGES = sorted(path for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")] if programs(path))
# These describe the library as a whole, and no job to do with it.
WITHOUT_A_PICTURE = {"architecture", "coming-from", "conventions", "gpu", "performance"}


def test_each_page_opens_with_a_program_and_its_picture():
    for path in (ROOT / "docs").glob("*.md"):
        opening = path.read_text("utf-8").partition("\n## ")[0]
        assert path.stem in WITHOUT_A_PICTURE or re.search(r"```python\n.*?```\n\n!\[", opening, re.DOTALL), (
            path
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_programs_run_and_make_the_pictures_shown(page, tmp_path):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    run_page(page, tmp_path)
    shown = re.findall(r"```\n\n!\[.*?\]\((.*?)\)", page.read_text("utf-8"), re.DOTALL)
    for link in shown:
        made, committed = xpcv.io.read(tmp_path / Path(link).name), xpcv.io.read(page.parent / link)
        assert made.shape == committed.shape, f"{link} is stale: run `python docs/build.py --pictures`"
        # Training and JPEG coding differ a little from machine to machine.
        assert np.abs(made.astype(float) - committed).mean() < 3, f"{link} is stale"
