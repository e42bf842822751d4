"""Imports, forks and threads."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import xpcv
from tests.shared.support import assert_same, photo
from xpcv.backend import dispatch, threads


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.strip()


def test_import_is_lazy():
    code = (
        "import sys, xpcv; xpcv.edges, xpcv.io; print({'numba', 'cupy', 'scipy', 'PIL'} & set(sys.modules))"
    )
    assert python(code) == "set()"


def test_runs_without_numba():
    code = "import sys; sys.modules['numba'] = None; import numpy, xpcv; "
    code += "print(xpcv.hough.lines(xpcv.edges.canny(numpy.tri(40))).theta)"
    assert float(python(code).strip("[]")) == pytest.approx(3 * np.pi / 4, abs=0.01)


def find_lines(_=None):
    return xpcv.hough.lines(xpcv.edges.canny(photo("camera", 1)), count=5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forks_and_threads_give_the_same_lines():
    with mock.patch.object(threads, "_count", 3):
        expected = find_lines()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            results = [pool.apply_async(find_lines).get(timeout=120)]
        with ThreadPoolExecutor(8) as pool:
            results += pool.map(find_lines, range(16))
    assert len(expected) == 5
    for result in results:
        assert_same(result, expected, tolerance=0)


def test_an_error_in_a_band_reaches_the_caller():
    with mock.patch.object(threads, "_count", 4), pytest.raises(ZeroDivisionError):
        threads.run_bands(lambda start, stop: 1 / start, 8, cost=1e9)


def test_jobs_side_by_side_keep_their_order_and_the_callers_settings():
    with xpcv.backend.portable(), mock.patch.object(threads, "_count", 3):
        found = list(
            threads.side_by_side(lambda i: (i, dispatch.kernels_are_on()), range(20), worthwhile=True)
        )
    assert found == [(i, False) for i in range(20)]
