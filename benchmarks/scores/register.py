"""The accuracy of `align` on the Oxford pairs."""

import numpy as np

import xpcv
from benchmarks.registry import Score, data, scorer

OXFORD = "boat, graf and leuven of Mikolajczyk et al. 2005; mean error at the image's corners"


def corner_error(estimate, truth, shape):
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (shape[1] - 1, shape[0] - 1)
    return np.linalg.norm(estimate(corners) - xpcv.geometry.Homography(truth)(corners), axis=1).mean()


def oxford_errors():
    """One for each pair, and NaN where `align` says that it failed."""
    errors = []
    for scene in ("boat", "graf", "leuven"):
        first = xpcv.io.read(data("homography", scene, "img1.png"))
        for index in range(2, 7):
            found = xpcv.register.align(first, xpcv.io.read(data("homography", scene, f"img{index}.png")))
            truth = np.loadtxt(data("homography", scene, f"H1to{index}p.txt"))
            errors.append(corner_error(found.model, truth, first.shape) if found else np.nan)
    return np.array(errors)


@scorer
def oxford():
    errors = oxford_errors()
    for pixels, target in ((1, 11), (3, 13), (5, 14)):
        yield Score(
            f"Oxford pairs under {pixels} px, of 15", int((errors < pixels).sum()), target, True, OXFORD
        )
    yield Score(
        "Oxford pairs over 20 px off yet called a success", int((errors > 20).sum()), 0, False, OXFORD
    )


def read_ring(name):
    return [xpcv.io.read(path) for path in sorted(data("panorama360", name).glob("*.jpg"))]


@scorer
def full_circle():
    note = "from Andy Hsu's panoramas-image-stitching, shuffled; the worst pair's median"
    for name, gap, focal in (("parrington", 1.2, 707), ("library", 3.0, 654)):
        photos, matches = read_ring(name), np.loadtxt(data("panorama360", name, "matches.txt"))
        order = np.random.default_rng(0).permutation(len(photos))
        found = xpcv.register.stitch([photos[index] for index in order])
        y, x = (np.array(photos[0].shape[:2]) - 1) / 2
        cameras = [[found.focal, 0, x], [0, found.focal, y], [0, 0, 1]] @ found.rotations[np.argsort(order)]
        gaps = []
        for i, j in np.unique(matches[:, :2], axis=0).astype(int):
            rows = matches[(matches[:, :2] == (i, j)).all(axis=1)]
            moved = xpcv.geometry.Homography(cameras[j] @ np.linalg.inv(cameras[i]))(rows[:, 2:4])
            gaps.append(np.median(np.linalg.norm(moved - rows[:, 4:], axis=1)))
        yield Score(f"Full circle, {name}: gap in px", round(float(max(gaps)), 2), gap, False, note)
        error = round(100 * abs(found.focal / focal - 1), 2)
        yield Score(f"Full circle, {name}: focal length's error in %", error, 1, False, note)
