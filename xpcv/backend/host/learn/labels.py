"""Class labels, which may be text and so live on the host."""

import numpy as np

from xpcv._typing import Array, ArrayLike
from xpcv.backend.arrays import like, to_numpy


def as_labels(labels: ArrayLike, count: int, name: str = "labels") -> np.ndarray:
    """`count` numbers or strings as a host array."""
    array = np.asarray(to_numpy(labels))
    if array.dtype == object:  # a column from pandas
        if any(label is None or label != label for label in array.flat):  # NaN would become the text "nan"
            raise ValueError(f"{name} must not be missing, but hold None or NaN")
        array = np.array(array.tolist())
    if array.shape != (count,) or array.dtype.kind not in "biufUS":
        raise ValueError(
            f"{name} must be {count} numbers or strings, one for each sample; got shape {array.shape}"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but hold NaN or infinity")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def encode(labels: ArrayLike, reference: Array) -> tuple[np.ndarray, Array]:
    """The sorted classes, and each row's index among them on the device of `reference`."""
    classes, indices = np.unique(as_labels(labels, reference.shape[0]), return_inverse=True)
    return classes, like(indices, reference)


def decode(classes: Array, indices: Array) -> Array:
    """The labels at `indices`: numbers on their device, and text on the host."""
    labels = classes[to_numpy(indices)]
    return labels if classes.dtype.kind in "US" else like(labels, indices)


def accuracy(predicted: Array, truth: ArrayLike) -> float:
    return float(np.mean(to_numpy(predicted) == as_labels(truth, predicted.shape[0])))


def stratified_folds(labels: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each sample's fold. Dealing out the shuffled classes in turn spreads each of them evenly."""
    order = rng.permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    fold = np.empty(len(labels), np.int64)
    fold[order] = np.arange(len(labels)) % folds
    return fold
