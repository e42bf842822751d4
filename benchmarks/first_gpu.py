"""The first hour on a GPU: the suite on CuPy, compute-sanitizer on the kernels, and the benchmark.

Each part is stopped after nine minutes, so that it fits a short lease, and leaves its log in the output
folder. With no part named, all run in turn.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import xpcv

SECONDS = 540
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short"]
WORKERS = ["-n", str(min(8, os.cpu_count() or 1))]
KERNEL_TESTS = [*PYTEST, "--backend", "cupy", "tests/shared/test_kernels.py"]


def parts(output):
    def sanitized(tool):
        return ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *KERNEL_TESTS]

    def benchmark(pattern):
        options = "--only", "speed", "--gpu", "--update", "--seconds", "1", "--output", output
        return [sys.executable, "-m", "benchmarks", pattern, *options]

    main_rows = "Gaussian|Canny|Harris|warp|lines|SIFT|homography|Lucas|Disparity|Match|Labelling"
    return {
        "cupy": [*PYTEST, *WORKERS, "--backend", "cupy"],
        "cupy-portable": [*PYTEST, *WORKERS, "--backend", "cupy-portable"],
        "torch": [*PYTEST, *WORKERS, "tests/pytorch"],
        "memcheck": sanitized("memcheck"),
        "racecheck": sanitized("racecheck"),
        "synccheck": sanitized("synccheck"),
        "speed": benchmark(main_rows),
        "speed-rest": benchmark(f"^(?!.*({main_rows}|Boundary evaluation|Carve))"),
    }


def run(name, command, output):
    """The outcome, in a word or two."""
    # CuPy's memory pool would hide from the sanitizer where one array ends and the next begins.
    environment = os.environ | ({"XPCV_TEST_NO_POOL": "1"} if name.endswith("check") else {})
    with (output / f"{name}.log").open("w", encoding="utf-8") as log:
        try:
            done = subprocess.run(
                command,
                stdout=log,
                stderr=log,
                env=environment,
                timeout=SECONDS,
                cwd=Path(__file__).parents[1],
            )
        except subprocess.TimeoutExpired:
            return "timed out"
        except FileNotFoundError:
            return f"failed: {command[0]} is not on the PATH"
    return "failed" if done.returncode else "passed"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_gpu", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts(Path())))
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "output")
    options = parser.parse_args()
    output = options.output.resolve()
    commands = parts(output)
    if unknown := set(options.parts) - set(commands):
        parser.error(f"there is no part {unknown.pop()}")
    if "cupy" not in xpcv.backend.available():
        parser.error("no GPU answers through CuPy")
    output.mkdir(parents=True, exist_ok=True)
    outcomes = []
    for name in options.parts or commands:
        outcomes.append(run(name, commands[name], output))
        print(f"{name}: {outcomes[-1]}; see {output / name}.log", flush=True)
    sys.exit(set(outcomes) != {"passed"})


if __name__ == "__main__":
    main()
