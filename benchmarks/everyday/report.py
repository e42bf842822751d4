"""The everyday results, for a terminal and for the manual."""

import statistics

from benchmarks.everyday.inputs import KINDS
from benchmarks.everyday.table import POINTS, SIZES
from benchmarks.report import marked, ratio, table

# The least ratio that any row should have. At full size that is 1, within the noise of timing.
_FLOORS = {"320×240": 0.5, "1920×1080": 0.95, POINTS: 0.25}


def line(cell):
    times = f"{cell['ms']['xpcv']:9.3f} {cell['ms']['peer']:9.3f}"
    return f"{ratio(cell['ms']):6.2f} {times}  {cell['group']:10} {cell['kind']:4} {cell['ours']}"


def summary(cells):
    """For each size: the geometric mean, the worst ratio, and how many lose."""
    for group in (*SIZES, POINTS):
        if ratios := [ratio(cell["ms"]) for cell in cells if cell["group"] == group]:
            mean, losses = statistics.geometric_mean(ratios), sum(each < 1 for each in ratios)
            yield [group, f"{mean:.2f}", f"{min(ratios):.2f}", f"{losses} of {len(ratios)}"]


def listing(cells):
    worst_first = sorted(cells, key=lambda cell: ratio(cell["ms"]))
    means = ["{}: geometric mean {}, worst {}, {} under 1".format(*row) for row in summary(cells)]
    return "\n".join([" ratio   ours ms   peer ms", *map(line, worst_first), "", *means])


def _grid(cells, columns, titles):
    rows = {}
    for cell in cells:
        if (column := (cell["group"], cell["kind"])) in columns:
            ratios = rows.setdefault((f"`{cell['ours']}`", f"`{cell['peer'].partition('(')[0]}`"), {})
            value = round(ratio(cell["ms"]), 2)
            ratios[column] = marked(f"{value:.{1 if value >= 1 else 2}f}", value < _FLOORS[cell["group"]])
    body = [[*calls, *(ratios.get(column, "") for column in columns)] for calls, ratios in rows.items()]
    return table(["Call", "Peer", *titles], body)


def markdown(by_threads):
    """The means for each thread count, then every ratio for the first."""
    means = [[count, *row] for count, cells in by_threads.items() for row in summary(cells)]
    count, cells = next(iter(by_threads.items()))
    columns = [(size, kind) for size in SIZES for kind in KINDS]
    parts = [
        "### Everyday calls",
        table(["Threads", "Input", "Geometric mean", "Worst", "Under 1"], means),
        f"Each ratio on {count} thread{'s' * (count != '1')}. The calls are in `benchmarks/everyday/`.\n"
        + "Short means under {1:g} at 1080p, {0:g} at 240p and {2:g} on points.".format(*_FLOORS.values()),
        _grid(cells, columns, [f"{SIZES[size][0]}p {KINDS[kind]}" for size, kind in columns]),
        _grid(cells, [(POINTS, "")], [POINTS]),
    ]
    return "\n\n".join(parts) + "\n"
