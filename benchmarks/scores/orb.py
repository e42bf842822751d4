"""The accuracy of ORB on the Oxford pairs."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer


@scorer
def orb():
    results = []
    for scene in ("boat", "graf", "leuven"):
        first, *others = (
            xpcv.features.orb(xpcv.io.read(data("homography", scene, f"img{i}.png"))) for i in (1, 2, 3)
        )
        for index, other in enumerate(others, 2):
            a, b = xpcv.features.match(first, other).pairs.T
            truth = xpcv.geometry.Homography(np.loadtxt(data("homography", scene, f"H1to{index}p.txt")))
            right = np.hypot(*(truth(first.xy[a]) - other.xy[b]).T) < 3
            results.append((right.sum(), right.mean()))
    count, share = np.mean(results, axis=0).round(3).tolist()
    note = "1–2 and 1–3 of boat, graf and leuven (Mikolajczyk et al. 2005)"
    yield Score("ORB, matches within 3 px", round(count), 290, True, note)
    yield Score("ORB, their fraction of all", share, 0.9, True, note)
