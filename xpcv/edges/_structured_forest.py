"""Structured forests for boundary detection (Dollár and Zitnick, 2015)."""

import dataclasses
import functools
import operator
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Self

from xpcv._typing import (
    Array,
    ArrayLike,
    ChannelAxis,
    HasAlpha,
    PathLike,
    Progress,
    Rng,
    Tree,
)
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.borders import extend
from xpcv.backend.checks import integer
from xpcv.backend.constants import synchronize
from xpcv.backend.entry import public
from xpcv.backend.host.edges.forest_files import check_tree, fingerprint, join_trees, link_trees
from xpcv.backend.primitives import generator, on_host
from xpcv.backend.progress import track
from xpcv.backend.storage import load_model, save_model
from xpcv.edges._forest_channels import feature_channels, feature_table, sharpening_colors
from xpcv.edges._forest_trees import PATCH, Trees, descend, paint_masks
from xpcv.edges._learned import thin_strength, training_pairs, unit_colors
from xpcv.filters._separable import filter_planes
from xpcv.filters._taps import BINOMIAL
from xpcv.transform import resize

_FORMAT_VERSION = 1
_SHARPENING_RADIUS = 2
_PATCHES_PER_PIXEL = (PATCH // 2) ** 2
_GAIN = 1.25  # the blur leaves a line that every tree draws at 0.75
_MAX_PIXELS_TO_ENLARGE = 2**20
_FEATURES = len(feature_table()) // 6


def _even(colors: Array) -> Array:
    xp = namespace(colors)
    height, width = colors.shape[2:]
    padded = extend(xp.reshape(colors, (-1, height, width)), (0, height % 2), (0, width % 2), "nearest")
    return xp.reshape(padded, (-1, 3, *padded.shape[1:]))


def _strength(colors: Array, trees: Trees) -> Array:
    """The fraction of the patches over each pixel that put a boundary there."""
    xp, (height, width) = namespace(colors), colors.shape[2:]
    colors, used = _even(colors), (trees.roots.shape[0] + 1) // 2
    leaves = descend(feature_channels(colors), feature_table(), trees.roots, trees.nodes, used)
    votes = paint_masks(leaves, trees.masks, sharpening_colors(colors), _SHARPENING_RADIUS)
    margin = PATCH // 2
    fraction = xp.astype(votes[:, margin : margin + height, margin : margin + width], xp.float32)
    return filter_planes(
        fraction, BINOMIAL, tuple(tap * _GAIN / (_PATCHES_PER_PIXEL * used) for tap in BINOMIAL)
    )


def _scaled_strength(colors: Array, trees: Trees, scale: float) -> Array:
    if scale == 1:
        return _strength(colors, trees)
    size = colors.shape[2:]
    scaled = resize(colors, [max(1, round(scale * side)) for side in size], channel_axis=None)
    return resize(_strength(scaled, trees), size, channel_axis=None)


@dataclasses.dataclass(eq=False, kw_only=True)
class StructuredForest:
    """A boundary detector whose trees map a 32×32 patch to the segmentation of its middle 16×16 pixels.

    Parameters
    ----------
    trees : int
        How many to grow. Each patch is put to half of them.
    patches : int
        The most that each tree learns from, half of them with a boundary.
    min_leaf, max_depth : int
        The fewest patches in a leaf, and the most tests on the way to it.
    rng : int or numpy.random.Generator
        The seed or source of random numbers.
    """

    trees: int = 12
    patches: int = 1_000_000
    min_leaf: int = 8
    max_depth: int = 64
    rng: Rng = 0

    def __post_init__(self) -> None:
        self._stored: dict[str, Tree] | None = None
        self._placed: dict[Hashable, Trees] = {}

    def _options(self) -> dict[str, int]:
        maxima = {"trees": 256, "patches": 10**8, "min_leaf": 10**8, "max_depth": 64}
        return {name: integer(getattr(self, name), name, least=1, most=top) for name, top in maxima.items()}

    def _adopt(self, stored: dict[str, Tree]) -> Self:
        for trees in self._placed.values():
            synchronize(trees.roots)  # other streams may still read them
        self._placed = {"host": Trees(*link_trees(stored, _FEATURES))}
        self._stored = {
            name: stored[name] for name in ("sizes", "splits", "features", "thresholds", "drawn", "masks")
        }
        return self

    def _grow(self, pairs: list[tuple[Array, Array]], seed: int, has_alpha: HasAlpha) -> dict[str, Tree]:
        """One tree, from its own quarter of the features and its own choice of mirrored images."""
        rng, channels, labels = generator(seed), [], []
        for image, segmentations in pairs:
            xp, colors = namespace(image), unit_colors(image, -1, has_alpha)[0]
            if rng.random() < 0.5:
                colors, segmentations = xp.flip(colors, axis=3), xp.flip(segmentations, axis=2)
            channels.append(to_numpy(feature_channels(_even(colors))[0, ...]))
            labels.append(to_numpy(segmentations))
        options = self._options()
        limits = options["patches"], options["min_leaf"], options["max_depth"]
        return dict(
            on_host(
                "edges.structured_forest.grow_tree",
                channels[0],
                channels,
                labels,
                feature_table(),
                *limits,
                rng,
            )
        )

    @public
    def fit(
        self,
        images: Sequence[ArrayLike] | Array,
        segmentations: Sequence[ArrayLike] | Array,
        *,
        has_alpha: HasAlpha = "auto",
        progress: Progress = False,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Grow the trees, on the host.

        Parameters
        ----------
        images : list of arrays
            The training images, of any sizes.
        segmentations : list of arrays
            For each image, (H, W) labels, or (K, H, W) for K annotations.
        checkpoint : str or path, optional
            A folder in which each finished tree is saved, so that the same call resumes after an
            interruption.

        Returns
        -------
        self : StructuredForest
            The trained forest.
        """
        pairs, options = training_pairs(images, segmentations, has_alpha), self._options()
        seeds = generator(self.rng).integers(2**62, size=options.pop("trees")).tolist()
        if checkpoint is not None:
            Path(checkpoint).mkdir(exist_ok=True)
            job = fingerprint(
                to_numpy(pairs), options | {"has_alpha": [False, True, "auto"].index(has_alpha)}
            )
        grown = []
        for seed in track(seeds, "Growing trees", progress):
            saved = None if checkpoint is None else Path(checkpoint, f"tree-{job}-{seed}.npz")
            if saved is not None and saved.exists():
                grown.append(
                    load_model(saved, "tree", _FORMAT_VERSION, lambda tree: check_tree(tree, _FEATURES))
                )
                continue
            grown.append(self._grow(pairs, seed, has_alpha))
            if saved is not None:
                save_model(saved, "tree", _FORMAT_VERSION, grown[-1])
        return self._adopt(join_trees(grown))

    def _require_fit(self) -> dict[str, Tree]:
        if self._stored is None:
            raise ValueError("this StructuredForest is not trained; call fit, or load a saved one")
        return self._stored

    @public
    def predict(
        self,
        image: ArrayLike,
        *,
        multiscale: bool = True,
        mask: ArrayLike | None = None,
        channel_axis: ChannelAxis = "auto",
        has_alpha: HasAlpha = "auto",
    ) -> Array:
        """Find boundaries, as `edges.boundaries` does with the bundled forest.

        Parameters
        ----------
        image : array, shape (..., H, W) or (..., H, W, C)
            The image, or a batch of them.
        multiscale : bool
            Average the image at half, full and twice its size, or at a quarter, half and full size above a
            megapixel. Without it the call is about five times quicker and a little less accurate.

        Returns
        -------
        strength : float32 array, shape (..., H, W)
            Thinned boundary strength, from 0 to 1.
        """
        self._require_fit()
        colors, layout, known = unit_colors(image, channel_axis, has_alpha, mask)
        where = type(colors), str(device(colors))
        if where not in self._placed:
            uploaded = Trees(*(like(array, colors) for array in self._placed["host"]))
            synchronize(colors)  # later calls may run on other streams
            self._placed[where] = uploaded
        large = colors.shape[2] * colors.shape[3] > _MAX_PIXELS_TO_ENLARGE
        scales = (1.0,) if not multiscale else (0.25, 0.5, 1.0) if large else (0.5, 1.0, 2.0)
        strength = functools.reduce(
            operator.add, (_scaled_strength(colors, self._placed[where], scale) for scale in scales)
        )
        if multiscale:
            strength /= len(scales)
        # Few trees agree even on a clear boundary, so their fraction is stretched over the range.
        complement = 1 - thin_strength(strength, known)
        complement *= complement
        return layout.unbatch(1 - complement * complement)

    def save(self, path: PathLike) -> None:
        """Write the trained forest to a file.

        Parameters
        ----------
        path : str or path
            The .npz file.
        """
        save_model(path, "StructuredForest", _FORMAT_VERSION, self._options() | self._require_fit())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a forest that `save` wrote.

        Parameters
        ----------
        path : str or path
            The .npz file.

        Returns
        -------
        forest : StructuredForest
            The trained forest.
        """

        return load_model(path, "StructuredForest", _FORMAT_VERSION, cls._from_fields)

    @classmethod
    def _from_fields(cls, fields: dict[str, Tree]) -> Self:
        return cls(**{name: fields[name] for name in cls()._options()})._adopt(fields)


@functools.cache
def bundled_forest() -> StructuredForest:
    return StructuredForest.load(Path(__file__).with_name("forest.npz"))


@public
def boundaries(
    image: ArrayLike,
    *,
    multiscale: bool = True,
    mask: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    has_alpha: HasAlpha = "auto",
) -> Array:
    """Find the boundaries of objects with the bundled `StructuredForest`.

    Parameters
    ----------
    image : array, shape (..., H, W) or (..., H, W, C)
        The image, or a batch of them.
    multiscale : bool
        Average the image at half, full and twice its size, or at a quarter, half and full size above a
        megapixel. Without it the call is about five times quicker and a little less accurate.

    Returns
    -------
    strength : float32 array, shape (..., H, W)
        Thinned boundary strength, from 0 to 1.

    Examples
    --------
    >>> import numpy
    >>> step = numpy.repeat([numpy.arange(64) >= 32], 64, axis=0)
    >>> int(boundaries(step)[32].argmax()) in (31, 32)
    True
    """
    return bundled_forest().predict(
        image, multiscale=multiscale, mask=mask, channel_axis=channel_axis, has_alpha=has_alpha
    )
