"""The accuracy of counting in stacks."""

import xpcv
from benchmarks.registry import Score, data, scorer
from benchmarks.scores.segment import f1


@scorer
def objects():
    for name, spacing, target, note in [
        ("stardist", (1, 1, 1), 0.62, "Synthetic; Weigert, Schmidt et al. 2020"),
        ("made0", (2, 1, 1), 0.91, "Synthetic"),
    ]:
        v, truth = (xpcv.io.read(data("volumes", f"{name}{part}.tif")) for part in ("", "_labels"))
        score = round(f1(xpcv.volume.objects(v, spacing=spacing), truth), 3)
        yield Score(
            f"Nuclei in the stack {name}, F1", score, target, True, f"{note}. The defaults were chosen on it."
        )
