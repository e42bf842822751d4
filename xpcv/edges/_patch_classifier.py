"""Boundaries from a linear classifier of patches."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, Progress, Rng
from xpcv.backend.arrays import like, namespace
from xpcv.backend.borders import extend, shifted
from xpcv.backend.checks import integer, number
from xpcv.backend.dispatch import op
from xpcv.backend.entry import public
from xpcv.backend.primitives import gather, generator, true_positions
from xpcv.backend.progress import track
from xpcv.edges._forest_channels import rough_luv
from xpcv.edges._learned import thin_strength, training_pairs, unit_colors
from xpcv.filters._separable import blur_planes, filter_planes
from xpcv.filters._taps import Taps, gaussian_taps
from xpcv.learn._estimator import Estimator, beside
from xpcv.learn._svm import SVM

_SIGMAS = (1.0, 2.0, 4.0, 8.0)
_MARGIN = 6
_OFFSETS = tuple(itertools.product((-6, -2, 0, 2, 6), repeat=2))
_MAPS = 5 * len(_SIGMAS)


@op("patch_classifier")
def maps_at_scale(x: Array, y: Array, blurred: Array) -> Array:
    """The (B, 5, H, W) maps of one scale. None changes sign with an edge's polarity.

    `x` and `y` are the derivatives of L, u, v and texture; `blurred` holds the texture and the two parts of
    the lightness gradient's doubled angle. The maps are the gradients of lightness, of colour and of texture,
    the amount of texture, and how much of the gradient has one direction. Roots tame the strong edges.
    """
    xp = namespace(x, y, blurred)
    lightness, u, v, grain = xp.unstack(x * x + y * y, axis=1)
    texture, even, odd = xp.unstack(blurred, axis=1)
    *gradients, coherence = (
        xp.sqrt(xp.sqrt(each)) for each in (lightness, u + v, grain, xp.hypot(even, odd))
    )
    return xp.stack([*gradients, texture, coherence], axis=1)


def _filter(planes: Array, taps_y: Taps, taps_x: Taps) -> Array:
    xp = namespace(planes)
    return xp.reshape(
        filter_planes(xp.reshape(planes, (-1, *planes.shape[-2:])), taps_y, taps_x), planes.shape
    )


def _gradient(planes: Array, sigma: float) -> tuple[Array, Array]:
    smooth, differ = gaussian_taps(sigma), gaussian_taps(sigma, 1)
    return _filter(planes, smooth, differ), _filter(planes, differ, smooth)


def _feature_maps(colors: Array) -> Array:
    """The maps of all scales, as (B, maps, H, W)."""
    xp, luv = namespace(colors), rough_luv(colors)
    x, y = _gradient(luv[:, :1, ...], _SIGMAS[0])
    xx, yy = x * x, y * y
    texture = xp.sqrt(xp.sqrt(xx + yy))
    appearance, structure = (
        xp.concat([luv, texture], axis=1),
        xp.concat([texture, xx - yy, 2 * x * y], axis=1),
    )
    maps = [
        maps_at_scale(
            *_gradient(appearance, sigma), _filter(structure, gaussian_taps(sigma), gaussian_taps(sigma))
        )
        for sigma in _SIGMAS
    ]
    return xp.concat(maps, axis=1)


@op("patch_classifier")
def score_patches(maps: Array, weights: Array, offsets: tuple[tuple[int, ...], ...]) -> Array:
    """The sum of (B, M, H, W) mirrored maps at K (y, x) `offsets` from each pixel, times (M, K) `weights`."""
    xp, (count, depth, height, width) = namespace(maps, weights), maps.shape
    margin = max(abs(step) for offset in offsets for step in offset)
    parts = xp.reshape(weights.T @ xp.reshape(maps, (count, depth, -1)), (count, -1, height, width))
    scores = xp.zeros_like(maps[:, 0, ...])
    for index, offset in enumerate(offsets):
        scores += shifted(extend(parts[:, index, ...], (margin, margin), (margin, margin)), margin, *offset)
    return scores


def _annotated_fraction(labels: Array) -> Array:
    """The fraction of (K, H, W) segmentations that have a boundary at each pixel."""
    xp = namespace(labels)
    padded = extend(labels, (1, 1), (1, 1), "nearest")
    outline = (shifted(padded, 1, 0, 1) != labels) | (shifted(padded, 1, 1, 0) != labels)
    return xp.mean(xp.astype(outline, xp.float32), axis=0, keepdims=True)


@dataclasses.dataclass(eq=False, kw_only=True)
class PatchClassifier(Estimator):
    """A boundary detector that scores the 13×13 patch around every pixel with a linear `learn.SVM`.

    Parameters
    ----------
    patches : int
        How many samples of gradient, colour and texture features it learns from, at most half of them on
        boundaries.
    C : float
        The SVM's cost, for features of unit standard deviation.
    rng : int or numpy.random.Generator
        The seed or source of random numbers.
    """

    patches: int = 200_000
    C: float = 1e-3
    rng: Rng = 0

    STATE: ClassVar[dict[str, str]] = {"weights_": "MO", "bias_": "1"}

    def _check_state(self) -> None:
        if self.weights_.shape != (_MAPS, len(_OFFSETS)):
            raise ValueError(f"it is damaged: weights_ has shape {self.weights_.shape}")

    @public
    def fit(
        self,
        images: Sequence[ArrayLike] | Array,
        segmentations: Sequence[ArrayLike] | Array,
        *,
        has_alpha: HasAlpha = "auto",
        progress: Progress = False,
    ) -> Self:
        """Train the classifier.

        Parameters
        ----------
        images : list of arrays
            The training images, of any sizes.
        segmentations : list of arrays
            For each image, (H, W) labels, or (K, H, W) for K annotations.

        Returns
        -------
        self : PatchClassifier
            The trained classifier.
        """
        pairs, rng, cost = (
            training_pairs(images, segmentations, has_alpha),
            generator(self.rng),
            number(self.C, "C", above=0),
        )
        quota = -(-integer(self.patches, "patches", least=2) // (2 * len(pairs)))
        xp, samples, classes = namespace(*(image for image, _ in pairs)), [], []
        for image, labels in track(pairs, "Cutting patches", progress):
            maps = xp.moveaxis(_feature_maps(unit_colors(image, -1, has_alpha)[0]), 1, 3)
            maps, fraction = extend(maps, (_MARGIN, _MARGIN), (_MARGIN, _MARGIN)), _annotated_fraction(labels)
            width, pitch = labels.shape[2], maps.shape[2]
            offsets = like([(_MARGIN + y) * pitch + _MARGIN + x for y, x in _OFFSETS], image)
            # Annotators disagree by a few pixels, so pixels near a boundary are no example of its absence.
            clear = filter_planes(fraction, (1.0,) * 7, (1.0,) * 7) == 0
            drawn = like(rng.random(fraction.shape), image, xp.float32) < fraction
            for on_boundary, candidates in enumerate(map(true_positions, (clear, drawn))):
                pixel = xp.take(candidates, like(rng.permutation(candidates.shape[0])[:quota], image))
                patches = gather(
                    xp.reshape(maps, (-1, _MAPS)), (pixel // width * pitch + pixel % width)[:, None] + offsets
                )
                samples.append(xp.reshape(patches, (pixel.shape[0], len(_OFFSETS) * _MAPS)))
                classes += [on_boundary] * pixel.shape[0]
        features = xp.concat(samples)
        samples.clear()
        spread = xp.std(features[:: len(classes) // 8192 + 1, :], axis=0) + 1e-3
        features /= spread
        machine = SVM(C=cost).fit(features, classes)
        self.weights_: Array = xp.reshape(machine.weights_[:, 0] / spread, (len(_OFFSETS), _MAPS)).T
        self.bias_ = machine.bias_
        return self

    @public
    def predict(
        self,
        image: ArrayLike,
        *,
        mask: ArrayLike | None = None,
        channel_axis: ChannelAxis = "auto",
        has_alpha: HasAlpha = "auto",
    ) -> Array:
        """Find boundaries.

        Parameters
        ----------
        image : array, shape (..., H, W) or (..., H, W, C)
            The image, or a batch of them.

        Returns
        -------
        strength : float32 array, shape (..., H, W)
            Thinned boundary strength, from 0 to 1. The classifier's own threshold is at a half.
        """
        self._require_fit()
        colors, layout, known = unit_colors(image, channel_axis, has_alpha, mask)
        xp, maps = namespace(colors), _feature_maps(colors)
        score = beside(self.bias_, maps) + score_patches(maps, beside(self.weights_, maps), _OFFSETS)
        return layout.unbatch(thin_strength(0.5 + 0.5 * xp.tanh(0.5 * blur_planes(score, 1.0)), known))
