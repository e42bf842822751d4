"""Time every back end beside every installed peer, check that they agree, and measure accuracy."""

import argparse
import dataclasses
import json
import platform
import re
from pathlib import Path

import numpy as np

import xpcv
from benchmarks import registry, report, timing


def machine():
    import cv2

    cpu = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.exists() else None
    vectors = [flag for flag in ("avx512f", "avx2") if cpu.exists() and flag in cpu.read_text()][:1]
    parts = [
        f"{xpcv.backend.get_threads()} cores of {name[1] if name else platform.machine()}",
        *map(str.upper, vectors),
    ]
    if "cupy" in xpcv.backend.available():
        import cupy

        parts.append(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    return ", ".join(
        [
            *parts,
            f"Python {platform.python_version()}",
            f"NumPy {np.__version__}",
            f"OpenCV {cv2.__version__}",
        ]
    )


def run_benchmark(name, options, cores):
    prepare, target, baseline = registry.BENCHMARKS[name]
    benchmark = prepare()
    counts = [1] if options.busy else [cores] if options.gpu else sorted({1, cores})
    row = {"target": target, "baseline": baseline}
    row["cpu"] = {
        str(count): timing.on_cpu(benchmark, count, options.seconds, options.busy) for count in counts
    }
    if options.portable:
        row["portable"] = timing.portable_on_cpu(benchmark)
        row["portable_job"] = f" ({benchmark.smaller[0]})" if benchmark.smaller else ""
    if "cupy" in xpcv.backend.available():
        row["gpu"] = timing.on_gpu(benchmark, options.seconds)
        if benchmark.batch > 1:
            batched = timing.on_gpu(benchmark, options.seconds, benchmark.batch)
            row["gpu"] |= {f"{who}, in a batch of {benchmark.batch}": ms for who, ms in batched.items()}
    return row


def run_everyday(options, cores):
    from benchmarks.everyday import report, table

    counts = [1] if options.busy else sorted({1, cores})
    return report.markdown({str(n): list(table.run(options.pattern, n, busy=options.busy)) for n in counts})


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="run the rows whose name this expression matches"
    )
    parser.add_argument("--only", choices=["speed", "scores", "everyday"])
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "output")
    parser.add_argument("--update", action="store_true", help="keep the output folder's other rows")
    parser.add_argument("--seconds", type=float, default=2, help="spent on each row and thread count")
    parser.add_argument(
        "--portable", action="store_true", help="also time each row once with the kernels off"
    )
    parser.add_argument(
        "--busy", action="store_true", help="on a loaded machine: one thread, by processor time"
    )
    parser.add_argument(
        "--gpu", action="store_true", help="on a GPU's machine: time the CPU on all cores only"
    )
    parser.add_argument("--publish", action="store_true", help="put the results in docs/performance.md")
    options = parser.parse_args()
    registry.load()

    results, cores = {"machine": machine(), "speed": {}, "scores": {}}, xpcv.backend.get_threads()
    work = {
        "speed": (registry.BENCHMARKS, lambda name: run_benchmark(name, options, cores)),
        "scores": (
            registry.SCORERS,
            lambda name: [dataclasses.asdict(s) | {"met": s.met} for s in registry.SCORERS[name]()],
        ),
    }
    for kind, (names, run) in work.items():
        for name in names:
            if options.only in (None, kind) and re.search(options.pattern, name, re.IGNORECASE):
                print(name, flush=True)
                try:
                    results[kind][name] = run(name)
                except (registry.Unavailable, ModuleNotFoundError) as reason:
                    print(f"  skipped: {reason}")
                xpcv.backend.set_threads(cores)
    if options.only == "everyday" or not (options.only or options.pattern or options.gpu):
        results["everyday"] = run_everyday(options, cores)
    print("\n" + report.markdown(results))
    if options.update and (options.output / "results.json").exists():
        earlier = json.loads((options.output / "results.json").read_text(encoding="utf-8"))
        results.setdefault("everyday", earlier.get("everyday"))
        for kind, (names, _) in work.items():
            merged = earlier[kind] | results[kind]
            results[kind] = {name: merged[name] for name in names if name in merged}
    report.write(results, options.output)
    if options.publish:
        report.publish(results, Path(__file__).parents[1] / "docs")


main()
