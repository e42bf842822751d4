"""Seam carving."""

import numpy as np

import xpcv
from benchmarks.registry import Benchmark, benchmark, photo


@benchmark("Carve 25% of the width", target=3)
def carving():
    def peer():
        import seam_carving

        return seam_carving.resize(photo(), (1440, 1080), energy_mode="forward")

    def agree(ours, theirs):
        """The seams differ, but leave as much detail."""
        detail = [np.abs(np.diff(each.astype(int), axis=1)).mean() for each in (ours, theirs)]
        assert ours.shape == theirs.shape and abs(detail[0] / detail[1] - 1) < 0.05

    def ours(image):
        return xpcv.retarget.carve(image, (image.shape[0], image.shape[1] * 3 // 4))

    smaller = "at 480×270", (xpcv.transform.resize(photo(), (270, 480)),)
    return Benchmark((photo(),), ours, {"seam-carving": peer}, agree, smaller=smaller)
