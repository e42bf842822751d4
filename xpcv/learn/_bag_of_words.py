"""Bags of visual words."""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike, Progress, Rng
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.checks import integer, within_limit
from xpcv.backend.datasets import as_images, one_image
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import generator, sum_by_index
from xpcv.backend.progress import track
from xpcv.cluster import kmeans
from xpcv.cluster._nearest import nearest
from xpcv.features import dense_sift
from xpcv.learn._estimator import Transformer, beside

_DESCRIPTORS_PER_WORD, _ITERATIONS = 300, 30


@dataclasses.dataclass(eq=False)
class BagOfWords(Transformer):
    """Histograms of quantised dense SIFT over a spatial pyramid (Lazebnik, Schmid and Ponce, 2006).

    Images may have any sizes, and are described one at a time. Follow it with `SVM(kernel="intersection")`.

    Parameters
    ----------
    words : int
        The size of the vocabulary, which k-means finds in a sample of the descriptors.
    levels : int
        Level l cuts the image into 2^l × 2^l cells, so 1 level is the flat histogram.
    sizes : sequence of int
        The sides of the patches, in pixels. Small ones see texture and large ones layout; they share words.
    rng : int or numpy.random.Generator
        For the sample, and for k-means.
    """

    words: int = 200
    _: dataclasses.KW_ONLY
    levels: int = 3
    sizes: Sequence[int] = (8, 16, 28)
    rng: Rng = 0

    STATE: ClassVar[dict[str, str]] = {"vocabulary_": "WD"}

    def _check_state(self) -> None:
        if self.vocabulary_.shape[0] == 0 or self.vocabulary_.shape[1] != 128:
            raise ValueError(f"it is damaged: vocabulary_ has shape {self.vocabulary_.shape}")

    def _describe(self, image: ArrayLike, overlap: int) -> tuple[Array, Array]:
        """Descriptors, and host positions from 0 to 1. Patches of 16 pixels are 16 / `overlap` apart."""
        image = one_image(image, "auto", "auto", "each of images")
        xp, found = namespace(image), []
        for size in self.sizes:
            step = round(math.sqrt(16 * integer(size, "sizes", least=4)) / overlap)
            found.append(dense_sift(image, step=step, size=size, root=True, channel_axis=-1))
        positions = (to_numpy(xp.concat([each.xy for each in found])) + 0.5) / image.shape[1::-1]
        return xp.concat([each.descriptors for each in found]), positions

    @public
    def fit(
        self,
        images: ArrayLike | Sequence[ArrayLike],
        y: ArrayLike | None = None,
        *,
        progress: Progress = False,
    ) -> Self:
        """Learn the vocabulary.

        Parameters
        ----------
        images : list of images
            Of any sizes.
        y : ignored
            For scikit-learn's pipelines.

        Returns
        -------
        self : the estimator
            Now trained.
        """
        images, words, rng = as_images(images), integer(self.words, "words", least=1), generator(self.rng)
        integer(self.levels, "levels", least=1, most=8)
        quota, samples = -(-words * _DESCRIPTORS_PER_WORD // len(images)), []
        for image in track(images, "Sampling descriptors", progress):
            # Closer patches than this overlap too much to teach the vocabulary anything more.
            found = self._describe(image, 2)[0]
            samples.append(
                namespace(found).take(found, like(rng.permutation(found.shape[0])[:quota], found), axis=0)
            )
        descriptors = namespace(*samples).concat(samples)
        if descriptors.shape[0] < words:
            raise ValueError(
                f"words must be at most the {descriptors.shape[0]} patches of the images, got {words}"
            )
        self.vocabulary_: Array = kmeans(descriptors, words, iterations=_ITERATIONS, rng=rng).centers
        return self

    def _histogram(self, image: ArrayLike, levels: int) -> Array:
        descriptors, positions = self._describe(image, 3)
        xp, words, count = namespace(positions), self.vocabulary_.shape[0], positions.shape[0]
        word, parts = xp.zeros(0, dtype=xp.int64), []
        if count:
            word = to_numpy(nearest(descriptors, beside(self.vocabulary_, descriptors), 1)[0])[:, 0]
        for level in range(levels):
            side = 2**level
            cell = clamp(xp.astype(positions * side, xp.int64), 0, side - 1)
            counts = sum_by_index((cell[:, 1] * side + cell[:, 0]) * words + word, side * side * words)
            parts.append(xp.astype(counts, xp.float32) * (2.0 ** (max(level, 1) - levels) / max(count, 1)))
        return like(xp.concat(parts), descriptors)

    @public
    def transform(self, images: ArrayLike | Sequence[ArrayLike], *, progress: Progress = False) -> Array:
        """Count each image's visual words.

        Parameters
        ----------
        images : list of images
            Of any sizes.

        Returns
        -------
        histograms : float32 array, shape (N, bins)
            `words` bins for each cell of each level. A row sums to 1.
        """
        self._require_fit()
        levels = integer(self.levels, "levels", least=1, most=8)
        within_limit("XPCV_MAX_BINS", self.vocabulary_.shape[0] * 4**levels // 3, "the histogram's size")
        histograms = [
            self._histogram(image, levels) for image in track(as_images(images), "Counting words", progress)
        ]
        return namespace(*histograms).stack(histograms)
