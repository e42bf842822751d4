"""Time the everyday calls beside their peers, and list them worst first."""

import argparse

from benchmarks.everyday import report, table

parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday", description=__doc__)
parser.add_argument("pattern", nargs="?", default="", help="an expression to match, as in 'box.*1080 rgb'")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--seconds", type=float, default=0.15, help="spent on each row, size and dtype")
parser.add_argument("--busy", action="store_true", help="on a loaded machine: one thread, by processor time")
parser.add_argument("--verbose", action="store_true", help="also print each result as it comes")
options = parser.parse_args()

cells = []
for cell in table.run(options.pattern, 1 if options.busy else options.threads, options.seconds, options.busy):
    cells.append(cell)
    if options.verbose:
        print(report.line(cell), flush=True)
print(report.listing(cells))
