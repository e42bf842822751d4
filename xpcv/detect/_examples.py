"""The images and boxes that a detector learns from."""

from collections.abc import Sequence
from typing import NamedTuple

from xpcv._typing import Array, ArrayLike, ChannelAxis, HasAlpha
from xpcv.backend.arrays import like, namespace, to_numpy
from xpcv.backend.datasets import as_images, as_list, one_image
from xpcv.backend.dtypes import clamp
from xpcv.detect._pyramid import TrainingImage, as_scenes
from xpcv.metrics._detections import as_boxes


class Example(NamedTuple):
    """An image, and on the host the (N, 4) boxes to learn from and all boxes that hold no negatives."""

    image: Array
    targets: Array
    occupied: Array
    has_alpha: HasAlpha

    def scene(self) -> TrainingImage:
        return as_scenes(self.image, -1, self.has_alpha)[0][0]


def read_examples(
    images: Sequence[ArrayLike] | Array,
    boxes: Sequence[ArrayLike],
    ignore: Sequence[ArrayLike] | None,
    negatives: Sequence[ArrayLike] | None,
    channel_axis: ChannelAxis,
    has_alpha: HasAlpha,
    min_side: int,
) -> list[Example]:
    """The caller's data, checked. Each example's `occupied` starts with its targets."""
    images, negatives = (
        list(as_images(images)),
        [] if negatives is None else list(as_list(negatives, "negatives")),
    )
    nothing: list[ArrayLike] = [[]] * len(negatives)
    boxes = [*as_list(boxes, "boxes", len(images)), *nothing]
    ignore = [*([[]] * len(images) if ignore is None else as_list(ignore, "ignore", len(images))), *nothing]
    examples: list[Example] = []
    for index, image in enumerate(images + negatives):
        name = f"images[{index}]" if index < len(images) else f"negatives[{index - len(images)}]"
        image = one_image(image, channel_axis, has_alpha, name)
        namespace(image, examples[0].image if examples else None)  # refuses mixed devices
        targets = to_numpy(as_boxes(boxes[index], f"boxes[{index}]"))
        xp = namespace(targets)
        visible = clamp(targets, 0.0, like(image.shape[1::-1] * 2, targets, xp.float64))
        if xp.any(visible[:, 2:] - visible[:, :2] < min_side):
            raise ValueError(
                f"boxes[{index}] must be in pixels, with at least {min_side} a side inside {name}, "
                f"of shape {image.shape[:2]}"
            )
        occupied = xp.concat([targets, to_numpy(as_boxes(ignore[index], f"ignore[{index}]"))])
        examples.append(Example(image, targets, occupied, has_alpha))
    if not any(example.targets.shape[0] for example in examples):
        raise ValueError("boxes must hold at least one box to learn from")
    return examples


def split_by_shape(examples: list[Example], count: int) -> list[list[Example]]:
    """The examples once for each of `count` equal groups of boxes by shape, with the others ignored."""
    xp = namespace(examples[0].targets)
    boxes = xp.concat([example.targets for example in examples])
    if boxes.shape[0] < count:
        raise ValueError(f"{count} components need as many boxes, got {boxes.shape[0]}")
    groups = (
        xp.argsort(xp.argsort((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])))
        * count
        // boxes.shape[0]
    )
    splits: list[list[Example]] = [[] for _ in range(count)]
    start = 0
    for image, targets, occupied, has_alpha in examples:
        stop = start + targets.shape[0]
        for group, split in enumerate(splits):
            own = groups[start:stop] == group if stop > start else groups[:0] == group
            rest = (
                occupied[targets.shape[0] :, :] if occupied.shape[0] > targets.shape[0] else occupied[:0, :]
            )
            split.append(
                Example(image, targets[own], xp.concat([targets[own], targets[~own], rest]), has_alpha)
            )
        start = stop
    return splits
