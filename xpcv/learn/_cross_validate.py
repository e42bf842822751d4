"""Cross-validation."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, Self

from xpcv._typing import Array, ArrayLike, Progress, Rng
from xpcv.backend.arrays import as_array, like
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import accuracy, as_labels, stratified_folds
from xpcv.backend.primitives import gather, generator, host_step_if_small
from xpcv.backend.progress import track
from xpcv.learn._estimator import Estimator


class Trainable(Protocol):
    """What `cross_validate` needs of a classifier: scikit-learn's protocol."""

    @property
    def fit(self) -> Callable[..., Self]: ...
    @property
    def predict(self) -> Callable[..., Array]: ...
    @property
    def get_params(self) -> Callable[..., Mapping[str, object]]: ...


def _untrained(estimator: Trainable) -> Trainable:
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if not hasattr(estimator, "get_params"):
        raise TypeError(f"estimator must have fit, predict and get_params, got {type(estimator).__name__}")
    return type(estimator)(**estimator.get_params(deep=False))


@public
def cross_validate(
    estimator: Trainable,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int = 5,
    rng: Rng = 0,
    progress: Progress = False,
) -> Array:
    """Measure a classifier's accuracy on each part of the data, after training on the other parts.

    Parameters
    ----------
    estimator : classifier
        Any with scikit-learn's protocol. A fresh copy is trained for each part.
    X : array, or list of images
        The N samples.
    y : sequence of N numbers or strings
        The label of each sample.
    folds : int
        The number of parts. They are shuffled, and each has its fraction of every class.

    Returns
    -------
    accuracies : array, shape (folds,)
        From 0 to 1.

    Examples
    --------
    >>> from xpcv.learn import KNN
    >>> cross_validate(KNN(), [[0], [1], [8], [9]], [0, 0, 1, 1], folds=2).tolist()
    [1.0, 1.0]
    """
    samples = X if isinstance(X, list | tuple) else as_array(X, "X")
    count = len(samples) if isinstance(samples, list | tuple) else samples.shape[0] if samples.ndim else 0
    labels, folds = as_labels(y, count, "y"), integer(folds, "folds", least=2, most=count)
    fold = stratified_folds(labels, folds, generator(rng))

    def score_folds(samples: Sequence[ArrayLike] | Array) -> list[float]:
        def part(chosen: Array) -> tuple[Sequence[ArrayLike] | Array, Array]:
            rows = chosen.nonzero()[0]
            if isinstance(samples, Sequence):
                return [samples[row] for row in rows], labels[rows]
            return gather(samples, like(rows, samples)), labels[rows]

        scores = []
        for held_out in track(range(folds), "Cross-validating", progress):
            unseen, truth = part(fold == held_out)
            scores.append(accuracy(_untrained(estimator).fit(*part(fold != held_out)).predict(unseen), truth))
        return scores

    # Another library's estimator may need its input on the device.
    run = host_step_if_small(score_folds) if isinstance(estimator, Estimator) else score_folds
    return like(run(samples), as_array(samples[0], "X") if isinstance(samples, Sequence) else samples)
