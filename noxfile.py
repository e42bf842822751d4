"""`nox` runs every check that this machine can, and says which it skipped. `nox -l` lists them."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys

import nox

# All but one session share the environment that nox itself runs in, which `pip install -e ".[dev]"` prepares.
nox.options.default_venv_backend = "none"


# Compiling the Numba kernels is the longest step, so the sessions share one build, which checks every index.
CHECKED = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1", "NUMBA_CACHE_DIR": os.path.abspath(".nox/numba")}


def python(session, *arguments, **environment):
    interpreter = "python" if session.venv_backend == "venv" else sys.executable
    session.run(interpreter, *arguments, env=environment, external=True)


def pytest(session, *arguments, **environment):
    workers = "-n", str(min(4, os.cpu_count() or 1)), "--dist", "worksteal"
    environment = {**CHECKED, "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "", **environment}
    python(session, "-m", "pytest", "-q", *workers, *arguments, *session.posargs, **environment)


def succeeds(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def need_simulator(session):
    if not shutil.which("g++") or (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        session.skip("the CUDA simulator needs g++ on x86-64 Linux")


def need_gpu(session):
    if not succeeds("import xpcv; assert 'cupy' in xpcv.backend.available()"):
        session.skip("no GPU answers through CuPy")


@nox.session
def lint(session):
    """Ruff, and the rules on imports."""
    python(session, "-m", "ruff", "check", ".")
    python(session, "-m", "ruff", "format", "--check", ".")
    python(session, "-c", "from importlinter.cli import lint_imports_command as main; main()")


@nox.session
def types(session):
    """Mypy on the source."""
    python(session, "-m", "mypy")


@nox.session
def numpy(session):
    """NumPy arrays with the Numba kernels; also files and commands."""
    pytest(session)


@nox.session
def portable(session):
    """NumPy arrays with the kernels off."""
    pytest(session, "--backend", "portable")


@nox.session
def strict(session):
    """array-api-strict on a device that is not the default."""
    pytest(session, "--backend", "strict")


@nox.session
def cudasim(session):
    """The CUDA kernels and their launchers, on the simulator."""
    need_simulator(session)
    pytest(session, "--backend", "cudasim")


@nox.session(venv_backend="venv", reuse_venv=True)
def hostcupy(session):
    """The real CuPy, built for the CPU, with the CUDA kernels and without. It counts launches and syncs."""
    need_simulator(session)
    session.install("-q", "-e", ".[test]")
    session.run("sh", "tests/hostcupy/build.sh", session.virtualenv.location, external=True)
    for backend in ("cupy", "cupy-portable"):
        pytest(session, "--backend", backend)


@nox.session
def nvrtc(session):
    """Compile every CUDA kernel for sm_75, sm_80 and sm_90."""
    need_simulator(session)
    if not succeeds("from cupy.cuda import nvrtc; nvrtc.getVersion()"):
        session.skip("NVRTC is not installed; it comes with the nvrtc extra")
    pytest(session, "-m", "nvrtc")


@nox.session(default=False)
def unchecked(session):
    """The numpy session with the kernels compiled as users get them."""
    pytest(session, NUMBA_BOUNDSCHECK="0", NUMBA_OPT="3", NUMBA_CACHE_DIR=os.path.abspath(".nox/unchecked"))


@nox.session
def torch(session):
    """PyTorch tensors, with the real PyTorch."""
    if not importlib.util.find_spec("torch"):
        session.skip("PyTorch is not installed")
    pytest(session, "tests/pytorch")


@nox.session
def docs(session):
    """Build the manual in site/."""
    python(session, "docs/build.py", **CHECKED)


@nox.session(default=False)
def package(session):
    """Install a wheel, an sdist and the git checkout, and run each. Name another Python after `--`."""
    python(session, "tests/shared/check_package.py", *session.posargs)


@nox.session
def cupy(session):
    """CuPy arrays with the CUDA kernels."""
    need_gpu(session)
    pytest(session, "--backend", "cupy")


@nox.session(name="cupy-portable")
def cupy_portable(session):
    """CuPy arrays with the kernels off."""
    need_gpu(session)
    pytest(session, "--backend", "cupy-portable")


@nox.session(default=False)
def benchmarks(session):
    """Time every back end beside every installed peer."""
    python(session, "-m", "benchmarks", *session.posargs)
