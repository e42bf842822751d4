"""Cross-validation."""

from typing import Any

from xpcv._typing import Array, Progress
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.checks import integer
from xpcv.backend.entry import public
from xpcv.backend.host.learn.labels import accuracy, as_labels, stratified_folds
from xpcv.backend.primitives import generator
from xpcv.backend.progress import track


def _untrained(estimator: Any) -> Any:
    if hasattr(estimator, "__sklearn_clone__"):
        return estimator.__sklearn_clone__()
    if not hasattr(estimator, "get_params"):
        raise TypeError(f"estimator must have fit, predict and get_params, got {type(estimator).__name__}")
    return type(estimator)(**estimator.get_params(deep=False))


@public
def cross_validate(
    estimator: Any, X: Any, y: Any, *, folds: int = 5, rng: Any = 0, progress: Progress = False
) -> Array:
    """The accuracy on each of `folds` parts of a fresh copy of `estimator`, trained on the other parts.

    The parts are shuffled and stratified: each has its share of every class. `X` is an array, or a list of
    images.

    >>> from xpcv.learn import KNN
    >>> cross_validate(KNN(), [[0], [1], [8], [9]], [0, 0, 1, 1], folds=2).tolist()
    [1.0, 1.0]
    """
    listed = isinstance(X, list | tuple)
    X = X if listed else as_array(X, "X")
    count = len(X) if listed else X.shape[0] if X.ndim else 0
    labels, folds = as_labels(y, count, "y"), integer(folds, "folds", least=2, most=count)
    fold, scores = stratified_folds(labels, folds, generator(rng)), []

    def part(chosen: Array) -> tuple[Any, Array]:
        rows = chosen.nonzero()[0]
        return [X[row] for row in rows] if listed else namespace(X).take(X, like(rows, X), axis=0), labels[
            rows
        ]

    for held_out in track(range(folds), "Cross-validating", progress):
        samples, truth = part(fold == held_out)
        scores.append(accuracy(_untrained(estimator).fit(*part(fold != held_out)).predict(samples), truth))
    return like(scores, as_array(X[0], "X") if listed else X)
