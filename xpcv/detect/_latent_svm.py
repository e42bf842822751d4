"""Learning a component: a latent SVM with hard-negative mining (Felzenszwalb et al., 2010)."""

import math

from xpcv._typing import Array, Progress
from xpcv.backend.arrays import device, like, namespace, to_numpy
from xpcv.backend.primitives import Generator, gather
from xpcv.backend.progress import track
from xpcv.detect._box_regression import fit_regressor, offsets_to
from xpcv.detect._examples import Example
from xpcv.detect._pyramid import CELL, build_pyramid
from xpcv.detect._sliding_window import DEFORMATION_SCALE, PART, Component, Scan, mirror, vector_length
from xpcv.learn._svm_solver import train_linear
from xpcv.metrics._detections import areas, overlaps, shared_areas
from xpcv.transform import remap
from xpcv.transform._resize import resize_stack

_OBJECT_CELLS = (25, 64)  # the least and the most that a typical box covers
_POSITIVE_OVERLAP, _NEGATIVE_OVERLAP = 0.7, 0.3
_POSITIVE_WEIGHT, _MIN_TOTAL_WEIGHT = 2.0, 300
_FOLDS, _THRESHOLDS = 3, (-0.7, -0.2)
_CACHED_NEGATIVES = 3000
_EASY = -1.1  # a negative that scores less lies safely beyond the margin
_FIRST_COST, _MIN_COST = 0.05, 0.01  # of a part's squared shift


def blank_component(boxes: Array, weights_beside: Array) -> Component:
    """A window shaped as the median of host boxes, with a cell of context, and coarser if they are small."""
    xp = namespace(boxes)
    aspect = float(xp.sort((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))[boxes.shape[0] // 2])
    cells = min(
        max(float(xp.sort(areas(boxes))[boxes.shape[0] // 5]) / 6**2, _OBJECT_CELLS[0]), _OBJECT_CELLS[1]
    )
    longer = min(24, round(math.sqrt(cells * max(aspect, 1 / aspect))))
    width, height = (longer, longer / aspect) if aspect > 1 else (longer * aspect, longer)
    window = max(1, round(height)) + 2, max(1, round(width)) + 2
    weights = like([0.0] * vector_length(window, 0), weights_beside, "float32")
    return Component(window, (float(width), float(height)), (), False, weights)


def cell_sizes(boxes: Array, component: Component) -> Array:
    """The side of a cell in the image at which each box fills the window. Its longer side counts for more."""
    width, height = component.box
    across, down = boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    return (across * width + down * height) / (width * width + height * height)


def _standardized(boxes: Array, component: Component) -> Array:
    """Boxes in the proportions of the component's."""
    center = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = cell_sizes(boxes, component)[:, None] * like(component.box, boxes) / 2
    return namespace(boxes).concat([center - half, center + half], axis=1)


def _warped_cells(example: Example, component: Component) -> list[Array]:
    """The (h, w, 32) features of windows laid exactly on an example's targets."""
    scene, (rows, columns) = example.scene(), component.window
    xp, (height, width), found = namespace(scene.stack), scene.stack.shape[1:3], []
    boxes = example.targets
    for (x0, y0, x1, y1), size in zip(boxes.tolist(), cell_sizes(boxes, component).tolist(), strict=True):
        shape = tuple(max(1, round(side * min(1.0, CELL / size))) for side in (height, width))
        axes = []
        for cells, middle, full, own in (
            (columns, x0 + x1, width, shape[1]),
            (rows, y0 + y1, height, shape[0]),
        ):
            steps = xp.arange((cells + 2) * CELL, dtype=xp.float32, device=device(scene.stack)) + 0.5
            axes.append((middle / 2 + (steps / CELL - (cells + 2) / 2) * size) * (own / full) - 0.5)
        shrunk = resize_stack(scene.stack, (shape[0], shape[1]))
        crop = remap(shrunk, xp.stack(xp.meshgrid(*axes), axis=2), border="nearest", channel_axis=-1)
        found.append(scene.features(crop, CELL)[1:-1, 1:-1, :])
    return found


def _face_one_way(cells: Array) -> Array:
    """Mirror those of (N, h, w, 32) examples that lie on one side of their main asymmetry."""
    xp = namespace(cells)
    asymmetry = xp.reshape(cells - mirror(cells), (cells.shape[0], -1))
    axis = xp.sum(asymmetry, axis=0) + asymmetry[0, :]
    for _ in range(50):
        axis = (asymmetry @ axis) @ asymmetry
        axis = axis / xp.maximum(xp.linalg.vector_norm(axis), 1e-20)
    return xp.where((asymmetry @ axis < 0)[:, None, None, None], mirror(cells), cells)


def _root_vectors(cells: Array) -> Array:
    xp = namespace(cells)
    flat = xp.reshape(cells, (cells.shape[0], -1))
    return xp.concat([flat, xp.ones_like(flat[:, :1])], axis=1)


def add_parts(component: Component, count: int) -> Component:
    """Cut parts from the root filter at twice its resolution, each where most positive weight is left."""
    root = component.split(component.weights)[0]
    xp, (rows, columns) = namespace(root), component.window
    fine = resize_stack(root[None, ...], (2 * rows, 2 * columns), 3)[0, ...]
    energy = to_numpy(xp.sum(xp.maximum(fine[..., :-1], 0.0) ** 2, axis=2))
    places = [(x, y) for y in range(2 * rows - PART + 1) for x in range(2 * columns - PART + 1)]
    anchors, filters = [], []
    for _ in range(count):
        x, y = max(places, key=lambda at: energy[at[1] : at[1] + PART, at[0] : at[0] + PART].sum())
        energy[y : y + PART, x : x + PART] *= 0.1
        anchors.append((x, y))
        filters.append(xp.reshape(fine[y : y + PART, x : x + PART, :], (-1,)) / 2)
    costs = like([0, _FIRST_COST / DEFORMATION_SCALE] * (2 * count), root, xp.float32)
    weights = xp.concat([component.weights[:-1], *filters, costs, component.weights[-1:]])
    return component._replace(anchors=tuple(anchors), weights=weights)


class Trainer:
    """Alternates between the SVM and scans for where each object lies and for false alarms."""

    def __init__(self, examples: list[Example], component: Component, finest: float, cost: float) -> None:
        self.examples, self.component, self.finest, self.cost = examples, component, finest, cost
        self.positives: dict[int, Array] = {}  # the vectors of each example
        self.negatives: dict[tuple[int, int], Array] = {}  # the vector of each (example, window)
        self.near_misses: dict[int, tuple[Array, Array]] = {}  # what the box regressor learns from

    def start(self, mirrored: bool, rng: Generator, progress: Progress) -> None:
        """Learn a first root from windows laid on the boxes, and the windows that a random filter likes."""
        xp, weights = namespace(self.component.weights), self.component.weights
        annotated = [example for example in self.examples if example.targets.shape[0]]
        cells = xp.stack(
            [
                each
                for example in track(annotated, "Cropping", progress)
                for each in _warped_cells(example, self.component)
            ]
        )
        noise = like(rng.normal(0, 0.01, weights.shape[0]), weights, xp.float32)
        self.component = self.component._replace(weights=noise, mirrored=mirrored)
        sample = range(0, len(self.examples), math.ceil(len(self.examples) / 40))
        for index in sample:
            self._mine(index, self._scan(index), -math.inf, _CACHED_NEGATIVES // 2 // len(sample))
        self.positives = {0: _root_vectors(_face_one_way(cells) if mirrored else cells)}
        self._solve()

    def grow_parts(self, count: int, progress: Progress) -> None:
        self.component, self.negatives = add_parts(self.component, count), {}
        self.improve("Placing parts", progress, -math.inf)

    def improve(self, stage: str, progress: Progress, threshold: float = _EASY) -> None:
        """One pass over the examples. The SVM is solved once all objects are placed, and again at the end."""
        self.positives, quota = {}, max(4, min(200, 2 * _CACHED_NEGATIVES // len(self.examples)))
        last_annotated = max(i for i, example in enumerate(self.examples) if example.targets.shape[0])
        for index in track(range(len(self.examples)), stage, progress):
            scan = self._scan(index)
            self._place_objects(index, scan)
            self._mine(index, scan, threshold, quota)
            if index in (last_annotated, len(self.examples) - 1):
                self._solve()
                threshold = _EASY
            elif len(self.negatives) > 3 * _CACHED_NEGATIVES:
                self._forget_easy_negatives(threshold)

    def regressor(self) -> Array:
        xp = namespace(self.component.weights)
        return fit_regressor(*(xp.concat(column) for column in zip(*self.near_misses.values(), strict=True)))

    def threshold(self) -> float:
        """A score well below that of nearly all new objects, judged by holding each image out in turn."""
        xp, objects, scores = namespace(self.component.weights), list(self.positives.values()), []
        if len(objects) < _FOLDS:
            return _THRESHOLDS[0]
        for fold in range(_FOLDS):
            others = [each for index, each in enumerate(objects) if index % _FOLDS != fold]
            weights = self._learn(others, self.component.weights)
            scores += to_numpy(xp.concat(objects[fold::_FOLDS]) @ weights).tolist()
        return float(min(max(sorted(scores)[len(scores) // 20] - 0.4, _THRESHOLDS[0]), _THRESHOLDS[1]))

    def _scan(self, index: int) -> Scan:
        component = self.component
        scene = self.examples[index].scene()
        return Scan(component, build_pyramid(scene, self.finest, component.window, bool(component.anchors)))

    def _place_objects(self, index: int, scan: Scan) -> None:
        """Each object's best window among those that cover it well: the latent half of the latent SVM."""
        xp, targets = namespace(scan.scores), self.examples[index].targets
        if targets.shape[0] == 0 or not scan.pyramid.levels:
            return
        windows = scan.windows()
        boxes, scores, chosen, near, owners = scan.boxes(windows), xp.take(scan.scores, windows), [], [], []
        for row in range(targets.shape[0]):
            fit = overlaps(boxes, _standardized(targets[row : row + 1, :], self.component))[:, 0]
            if (best_fit := float(xp.max(fit))) >= 0.5:
                good = fit >= min(_POSITIVE_OVERLAP, 0.95 * best_fit)
                chosen.append(xp.argmax(xp.where(good, scores, -1e30)))
                fair = windows[fit >= 0.5]
                near.append(
                    xp.take(
                        fair, xp.argsort(xp.take(scan.scores, fair), descending=True)[: min(4, fair.shape[0])]
                    )
                )
                owners += [row] * near[-1].shape[0]
        if chosen:
            self.positives[index] = scan.vectors(xp.take(windows, xp.stack(chosen)))
            nearby, truths = xp.concat(near), gather(targets, like(owners, targets))
            offsets = offsets_to(truths, scan.boxes(nearby), scan.is_mirrored(nearby))
            vectors = scan.vectors(nearby, scan.root_cells(nearby))
            self.near_misses[index] = vectors, like(offsets, vectors)

    def _mine(self, index: int, scan: Scan, threshold: float, quota: int) -> None:
        xp, windows, example = namespace(scan.scores), scan.peaks(threshold), self.examples[index]
        if example.occupied.shape[0]:
            boxes = scan.boxes(windows)
            # An ignored box may hold a whole crowd, but a piece of a labelled object is a useful negative.
            ignored = example.occupied[example.targets.shape[0] :, :]
            clear = xp.all(overlaps(boxes, example.occupied) < _NEGATIVE_OVERLAP, axis=1)
            windows = windows[
                clear & xp.all(shared_areas(boxes, ignored) < areas(boxes)[:, None] / 2, axis=1)
            ]
        order = xp.argsort(xp.take(scan.scores, windows), descending=True)
        windows = xp.take(windows, order[: min(quota, order.shape[0])])
        vectors = scan.vectors(windows)
        for window, vector in zip(windows.tolist(), namespace(vectors).unstack(vectors), strict=True):
            self.negatives[index, window] = vector

    def _forget_easy_negatives(self, threshold: float) -> None:
        xp, keys = namespace(self.component.weights), list(self.negatives)
        vectors = xp.stack(list(self.negatives.values()))
        scores = to_numpy(vectors @ self.component.weights).tolist()
        ranked = sorted(range(len(keys)), key=lambda row: -scores[row])[:_CACHED_NEGATIVES]
        kept = [row for rank, row in enumerate(ranked) if scores[row] > threshold or rank < 100]
        rows = xp.unstack(gather(vectors, like(kept, vectors)))
        self.negatives = {keys[row]: vector for row, vector in zip(kept, rows, strict=True)}

    def _learn(self, objects: list[Array], start: Array) -> Array:
        """The SVM's weights for these positives against the cached negatives."""
        xp, positives = namespace(start), namespace(start).concat(objects)
        if not self.component.mirrored:  # one filter then serves both facings
            positives = xp.concat([positives, _root_vectors(mirror(self.component.split(positives)[0]))])
        samples = xp.stack([*xp.unstack(positives), *self.negatives.values()])[:, :-1]
        rows = xp.arange(samples.shape[0], device=device(samples))[:, None]
        is_object = xp.astype(rows < positives.shape[0], xp.float32)
        # However few the objects, together they must outweigh the regulariser.
        weight = max(_POSITIVE_WEIGHT, _MIN_TOTAL_WEIGHT / positives.shape[0])
        costs, guess = self.cost * (1 + (weight - 1) * is_object), (start[:-1, None], start[-1:])
        weights, bias = train_linear(samples, 2 * is_object - 1, costs, start=guess, tolerance=3e-3)
        weights = xp.concat([weights[:, 0], bias])
        if parts := len(self.component.anchors):
            squared = slice(weights.shape[0] - 4 * parts, weights.shape[0] - 1, 2)
            weights[squared] = xp.maximum(weights[squared], _MIN_COST / DEFORMATION_SCALE)
        return weights

    def _solve(self) -> None:
        if not self.positives:
            raise ValueError("no window fits any of the boxes; they must lie mostly inside their images")
        if not self.negatives:
            raise ValueError("the objects fill their images, so there is no background; pass negatives")
        weights = self._learn(list(self.positives.values()), self.component.weights)
        self.component = self.component._replace(weights=weights)
        self._forget_easy_negatives(_EASY)
