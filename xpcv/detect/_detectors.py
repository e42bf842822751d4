"""Sliding-window detectors that learn from boxes."""

import dataclasses
import math
from collections.abc import Sequence
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha, PerImage, Progress, Rng
from xpcv.backend.arrays import host_namespace, like, map_arrays, namespace, to_numpy
from xpcv.backend.checks import integer, number
from xpcv.backend.dtypes import clamp
from xpcv.backend.entry import public
from xpcv.backend.primitives import chunks, generator, true_positions
from xpcv.backend.records import Rows, record
from xpcv.detect._box_regression import tighten
from xpcv.detect._examples import read_examples, split_by_shape
from xpcv.detect._latent_svm import Trainer, blank_component, cell_sizes
from xpcv.detect._pyramid import CELL, CHANNELS, TEXTURE_CHANNEL, TrainingImage, as_scenes, build_pyramid
from xpcv.detect._sliding_window import PART, Component, Scan, vector_length
from xpcv.detect._suppress import suppress
from xpcv.learn._estimator import Estimator
from xpcv.metrics._detections import areas

_SHARED_AREA = 0.6  # of the smaller of two boxes, from which they are one object
_MIN_CELL = 2.0  # in pixels of the image
MIN_SIDE = 4


@record
class Detections(Rows):
    """Detected objects, best first.

    Attributes
    ----------
    boxes : array, shape (N, 4)
        As (x0, y0, x1, y1).
    scores : array, shape (N,)
        Higher is surer.
    parts : array, shape (N, P, 4)
        The boxes where a parts detector placed its parts.
    """

    boxes: Array
    scores: Array
    parts: Array


def _has_structure(component: Component, vectors: Array) -> Array:
    """Whether a tenth of the cells inside each window show anything.

    A blank or missing area scores the bias alone, which is high if training saw only cluttered backgrounds.
    """
    xp = namespace(vectors)
    cells = vectors[:, : math.prod(component.window) * CHANNELS]
    texture = xp.reshape(cells, (vectors.shape[0], *component.window, CHANNELS))[
        :, 1:-1, 1:-1, TEXTURE_CHANNEL
    ]
    return xp.mean(xp.astype(texture > 0.01, xp.float32), axis=(1, 2)) > 0.1


class _WindowDetector(Estimator):
    """Components are saved end to end: `shapes_` has each one's rows, columns, box and finest cell."""

    STATE: ClassVar[dict[str, str]] = {
        "shapes_": "c5",
        "thresholds_": "c",
        "anchors_": "cp2",
        "weights_": "w",
        "regressors_": "r4",
    }
    MIRRORED: ClassVar[bool]
    C: float
    components: int
    rng: Rng

    def _train(self, trainer: Trainer, progress: Progress) -> None:
        """What follows a first root filter."""
        for round_number in (1, 2):
            trainer.improve(f"Mining, round {round_number}", progress)

    @public
    def fit(
        self,
        images: Sequence[ArrayLike] | Array,
        boxes: Sequence[ArrayLike],
        *,
        ignore: Sequence[ArrayLike] | None = None,
        negatives: Sequence[ArrayLike] | None = None,
        progress: Progress = False,
        channel_axis: ChannelAxis = "auto",
        has_alpha: HasAlpha = "auto",
    ) -> Self:
        """Learn an object from images and its boxes in them.

        Parameters
        ----------
        images : list of images
            Of any sizes.
        boxes : list of arrays, shape (N, 4)
            For each image, the tight boxes of all its objects.
        ignore : list of arrays, shape (N, 4), optional
            For each image, boxes that count neither way.
        negatives : list of images, optional
            Further images that show no object.

        Returns
        -------
        self : the detector
            Now trained.
        """
        cost, rng = number(self.C, "C", above=0), generator(self.rng)
        count = integer(self.components, "components", least=1)
        integer(getattr(self, "parts", 1), "parts", least=1, most=32)
        shapes, thresholds, anchors, weights, regressors = [], [], [], [], []
        given = read_examples(images, boxes, ignore, negatives, channel_axis, has_alpha, MIN_SIDE)
        for examples in split_by_shape(given, count):
            xp = namespace(examples[0].image)
            targets = host_namespace.concat([example.targets for example in examples])
            component = blank_component(targets, examples[0].image)
            # Cells are finer than their natural size only if the smaller objects need it.
            small = sorted(cell_sizes(targets, component).tolist())[targets.shape[0] // 20]
            trainer = Trainer(examples, component, min(max(0.8 * small, _MIN_CELL), CELL), cost)
            trainer.start(self.MIRRORED, rng, progress)
            self._train(trainer, progress)
            shapes.append((*component.window, *component.box, trainer.finest))
            thresholds.append(trainer.threshold())
            anchors.append(trainer.component.anchors)
            weights.append(trainer.component.weights)
            regressors.append(trainer.regressor())
        self.shapes_, self.thresholds_ = host_namespace.asarray(shapes), host_namespace.asarray(thresholds)
        self.anchors_ = host_namespace.asarray(anchors, dtype="int64").reshape(count, len(anchors[0]), 2)
        self.weights_, self.regressors_ = xp.concat(weights), xp.concat(regressors)
        return self

    def _components(self) -> list[tuple[Component, Array, float]]:
        """Each with its box regressor and the finest cell it searches with."""
        found, start, row = [], 0, 0
        for (rows, columns, *box, finest), anchors in zip(
            self.shapes_.tolist(), self.anchors_.tolist(), strict=True
        ):
            window = int(rows), int(columns)
            length = vector_length(window, len(anchors))
            outline = length - len(anchors) * PART * PART * CHANNELS
            if start + length > self.weights_.shape[0] or row + outline > self.regressors_.shape[0]:
                raise ValueError("it is damaged: its weights do not fit its windows")
            weights = self.weights_[start : start + length]
            component = Component(
                window, (box[0], box[1]), tuple(map(tuple, anchors)), self.MIRRORED, weights
            )
            found.append((component, self.regressors_[row : row + outline, :], finest))
            start, row = start + length, row + outline
        return found

    def _check_state(self) -> None:
        xp, shapes = host_namespace, self.shapes_
        windows = shapes[:, 1::-1]
        sound = len(shapes) and xp.all((windows >= 3) & (windows <= 64) & (windows % 1 == 0))
        sound = sound and xp.all(shapes[:, 2:4] > 0) and xp.all(shapes[:, 4] >= _MIN_CELL)
        sound = sound and xp.all((self.anchors_ >= 0) & (self.anchors_ <= 2 * windows[:, None, :] - PART))
        if not sound or (self.anchors_.dtype, self.weights_.dtype) != (xp.int64, xp.float32):
            raise ValueError("it is damaged: its windows or anchors are out of range")
        self._components()

    def _detect(self, scene: TrainingImage, threshold: float | None, min_size: float | None) -> Detections:
        xp, columns = host_namespace, []
        for (component, regressor, finest), learned in zip(self._components(), self.thresholds_, strict=True):
            finest = finest if min_size is None else max(min_size / max(component.box), _MIN_CELL)
            scan = Scan(component, build_pyramid(scene, finest, component.window, bool(component.anchors)))
            peaks = scan.peaks(float(learned) if threshold is None else threshold)
            for part in list(chunks(peaks.shape[0], regressor.shape[0])) or [slice(0, 0)]:
                windows = peaks[part]
                vectors = scan.vectors(windows, to_numpy(scan.root_cells(windows)))
                seen = true_positions(_has_structure(component, vectors))
                windows = xp.take(windows, seen)
                offsets = xp.take(vectors, seen, axis=0) @ like(regressor, scan.scores, xp.float32)
                boxes = tighten(scan.boxes(windows), offsets, scan.is_mirrored(windows))
                columns.append((boxes, xp.take(scan.scores, windows), scan.part_boxes(windows)))
        boxes, scores, parts = (xp.concat(column) for column in zip(*columns, strict=True))
        boxes = clamp(boxes, 0.0, like(scene.stack.shape[2:0:-1] * 2, boxes, xp.float64))
        found = Detections(boxes, scores, parts)[areas(boxes) > 0]
        found = found[suppress(found.boxes, found.scores, threshold=_SHARED_AREA, overlap="smaller")]
        return map_arrays(lambda column: like(column, scene.stack), found)

    @public
    def predict(
        self,
        image: ArrayLike,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        channel_axis: ChannelAxis = "auto",
        has_alpha: HasAlpha = "auto",
    ) -> PerImage[Detections]:
        """Find the objects in an image, with one box for each.

        Parameters
        ----------
        image : array, shape (..., H, W) or (..., H, W, C)
            One image, or a batch.
        threshold : float, optional
            The least score. Above 0 nearly all detections are right; by −1 nearly all objects are found. The
            default, from −0.7 to −0.2, is learned: it is lower for objects that are harder to tell.
        min_size : float, optional
            The longer side, in pixels, of the smallest object to look for. By default about 100, or a little
            less than the smaller objects in training. Halving it takes four times as long.

        Returns
        -------
        found : Detections
            Best first. A batch gives a list.
        """
        self._require_fit()
        threshold = None if threshold is None else number(threshold, "threshold")
        min_size = None if min_size is None else number(min_size, "min_size", above=0)
        scenes, layout = as_scenes(image, channel_axis, has_alpha)
        return layout.ragged([self._detect(scene, threshold, min_size) for scene in scenes])


@dataclasses.dataclass(eq=False, kw_only=True)
class HogDetector(_WindowDetector):
    """A rigid template: a linear SVM on the HOG features of a sliding window (Dalal and Triggs, 2005).

    The window takes its shape from the boxes. Training mines hard negatives, and learns to tighten each box.

    Parameters
    ----------
    C : float
        The SVM's cost of errors.
    components : int
        Learn this many templates, for boxes of different proportions.
    rng : int or numpy.random.Generator
        For the first negatives.

    Examples
    --------
    >>> import numpy
    >>> y, x = numpy.mgrid[:96, :128]
    >>> def disc(left): return numpy.hypot(x - left - 20, y - 50) < 20
    >>> detector = HogDetector().fit([disc(20), disc(61)], [[(20, 30, 60, 70)], [(61, 30, 101, 70)]])
    >>> (detector.predict(disc(40)).boxes[0] / 10).round().tolist()
    [4.0, 3.0, 8.0, 7.0]
    """

    MIRRORED: ClassVar[bool] = False
    C: float = 0.005
    components: int = 1
    rng: Rng = 0


@dataclasses.dataclass(eq=False, kw_only=True)
class PartsDetector(_WindowDetector):
    """The deformable parts model, trained as a latent SVM (Felzenszwalb et al., 2010).

    Each template has a mirror image, and parts at twice its resolution, which may shift at a learned cost.
    Only boxes are needed: which way an object faces and where its parts lie are found in training. It is used
    as `HogDetector` is.

    Parameters
    ----------
    parts : int
        How many parts each template has.
    C : float
        The SVM's cost of errors.
    components : int
        Learn this many templates, for boxes of different proportions.
    rng : int or numpy.random.Generator
        For the first negatives.
    """

    MIRRORED: ClassVar[bool] = True
    C: float = 0.002
    parts: int = 8
    components: int = 1
    rng: Rng = 0

    def _train(self, trainer: Trainer, progress: Progress) -> None:
        super()._train(trainer, progress)
        trainer.grow_parts(self.parts, progress)
        for round_number in (1, 2):
            trainer.improve(f"Mining with parts, round {round_number}", progress)
