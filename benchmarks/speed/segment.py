"""Labelling, clustering, superpixels and seam carving."""

import cv2
import numpy as np

import xpcv
from benchmarks.registry import Contest, contest, gray_photo, photo


def cupyx_label(mask):
    from cupyx.scipy import ndimage

    return ndimage.label(mask, np.ones((3, 3)))


@contest("Labelling", target=0.8)
def labelling():
    mask = xpcv.regions.threshold(gray_photo())

    def agree(ours, theirs):
        assert ours.max() + 1 == theirs[0] == len(np.unique(ours.astype(np.int64) * theirs[0] + theirs[1]))

    peers = {"OpenCV": lambda: cv2.connectedComponents(mask.view(np.uint8))}
    return Contest((mask,), xpcv.regions.label, peers, agree, {"cupyx": cupyx_label})


def color_spread(labels):
    """The variance of the photo's colours within its regions."""
    pixels, labels = photo().reshape(-1, 3).astype(float), labels.ravel()
    sizes = np.maximum(np.bincount(labels), 1)
    return sum(((each - (np.bincount(labels, each) / sizes)[labels]) ** 2).mean() for each in pixels.T)


@contest("Superpixels, 400", target=3)
def superpixels():
    def opencv():
        slic = cv2.ximgproc.createSuperpixelSLIC(
            cv2.cvtColor(photo(), cv2.COLOR_RGB2Lab), cv2.ximgproc.SLIC, 72
        )
        slic.iterate(10)
        slic.enforceLabelConnectivity()
        return slic.getLabels()

    def agree(ours, theirs):
        assert 360 <= ours.max() <= 400 and color_spread(ours) < 1.1 * color_spread(theirs)

    return Contest((photo(),), lambda image: xpcv.segment.superpixels(image, 400), {"OpenCV": opencv}, agree)


@contest("k-means, 10⁶ × 3, k 16, 20 rounds", target=1.5)
def kmeans():
    rng = np.random.default_rng(0)
    points = rng.permutation(photo().reshape(-1, 3))[: 10**6] + rng.random((10**6, 3), np.float32)

    def scikit_learn():
        from sklearn.cluster import KMeans

        return KMeans(16, init=points[:16], max_iter=20, tol=0).fit(points)

    def agree(ours, theirs):
        assert theirs.n_iter_ == 20 and (ours.labels == theirs.labels_).mean() > 0.999

    return Contest(
        (points,),
        lambda points: xpcv.cluster.kmeans(points, 16, start=points[:16], iterations=20, tolerance=0),
        {"scikit-learn": scikit_learn},
        agree,
    )


@contest("Carve 25% of the width", target=3)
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
    return Contest((photo(),), ours, {"seam-carving": peer}, agree, smaller=smaller)
