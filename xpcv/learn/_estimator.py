"""What all estimators share: scikit-learn's protocol, and saving without pickle."""

import dataclasses
import importlib
import json
import typing
from collections.abc import Callable
from typing import ClassVar, Self

from xpcv._typing import Array, ArrayLike, PathLike
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.dtypes import cast, measurement_dtype
from xpcv.backend.host.learn.labels import accuracy
from xpcv.backend.storage import load_model, save_model


@dataclasses.dataclass(eq=False)
class Estimator:
    """A subclass's fields are its parameters. `STATE` names the arrays that `fit` sets, with their axes.

    Axes with the same letter have the same length, and a digit is a length. `load` checks this.
    D is the length of a sample.
    """

    STATE: ClassVar[dict[str, str]] = {}
    FORMAT_VERSION: ClassVar[int] = 1

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The parameters, as scikit-learn asks for them.

        Parameters
        ----------
        deep : bool
            Ignored, since no parameter is an estimator.

        Returns
        -------
        parameters : dict
            By name.
        """
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    def set_params(self, **parameters: object) -> Self:
        """Change parameters, which takes effect at the next `fit`.

        Parameters
        ----------
        **parameters : keywords
            The new values.

        Returns
        -------
        self : the estimator
            For chaining.
        """
        for name, value in parameters.items():
            if name not in self.get_params():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    @property
    def n_features_in_(self) -> int:
        """The length of one sample, as scikit-learn asks for it. Only a trained model of vectors has it."""
        for name, axes in self.STATE.items():
            if "D" in axes:
                return getattr(self, name).shape[axes.index("D")]
        raise AttributeError(f"{type(self).__name__} takes images, and has no n_features_in_")

    def __sklearn_is_fitted__(self) -> bool:
        return all(getattr(self, name, None) is not None for name in self.STATE)

    def __sklearn_tags__(self) -> object:
        tags = importlib.import_module("sklearn.utils")
        classifies = isinstance(self, Classifier)
        return tags.Tags(
            estimator_type="classifier" if classifies else None,
            target_tags=tags.TargetTags(required=classifies),
            classifier_tags=tags.ClassifierTags() if classifies else None,
            transformer_tags=tags.TransformerTags() if hasattr(self, "transform") else None,
        )

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise ValueError(f"this {type(self).__name__} is not trained; call fit, or load a saved one")

    def _check_state(self) -> None:
        """Raise ValueError if loaded arrays of the right shapes are still unusable."""

    def save(self, path: PathLike) -> None:
        """Write the trained model.

        Parameters
        ----------
        path : str or path
            An .npz file. It holds arrays only, and no pickle.
        """
        self._require_fit()
        kept = {
            name: value for name, value in self.get_params().items() if name != "rng" or type(value) is int
        }
        parameters = json.dumps(kept, default=lambda number: number.tolist())
        state = {name: getattr(self, name) for name in self.STATE}
        save_model(path, type(self).__name__, self.FORMAT_VERSION, {"parameters": parameters, **state})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : str or path
            The file.

        Returns
        -------
        model : the estimator
            Trained. It works on whichever device its input is on.
        """

        def build(fields: dict[str, Array]) -> Estimator:
            model, lengths = cls(**json.loads(str(fields["parameters"]))), {str(n): n for n in range(10)}
            for name, axes in cls.STATE.items():
                array = fields[name]
                if array.ndim != len(axes) or any(
                    lengths.setdefault(a, n) != n for a, n in zip(axes, array.shape, strict=True)
                ):
                    raise ValueError(f"it is damaged: {name} has shape {array.shape}")
                if name != "classes_" and not namespace(array).all(
                    namespace(array).isfinite(as_array(array, name))
                ):
                    raise ValueError(f"it is damaged: {name} is not finite")
                setattr(model, name, array)
            model._check_state()
            return model

        return typing.cast(Self, load_model(path, cls.__name__, cls.FORMAT_VERSION, build))


class Classifier(Estimator):
    classes_: Array
    predict: Callable[..., Array]

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Measure the accuracy on labelled samples.

        Parameters
        ----------
        X : array
            The samples, as `predict` takes them.
        y : sequence of N numbers or strings
            The label of each sample.

        Returns
        -------
        accuracy : float
            The fraction of samples whose label is predicted.
        """
        return accuracy(self.predict(X), y)


class Transformer(Estimator):
    fit: Callable[..., "Transformer"]
    transform: Callable[..., Array]

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Array:
        """`fit`, and then `transform` the same samples.

        Parameters
        ----------
        X : array
            The samples, as `fit` takes them.
        y : sequence of N numbers or strings, optional
            Their labels, where `fit` needs them.

        Returns
        -------
        transformed : array
            One row for each sample.
        """
        return self.fit(X, y).transform(X)


def as_samples(X: ArrayLike, features: int | None = None, name: str = "X") -> Array:
    """Finite (N, D) floats. When training, with no `features` to match, there must be some."""
    X = as_array(X, name)
    xp = namespace(X)
    if X.ndim != 2 or (0 in X.shape if features is None else X.shape[1] != features):
        raise ValueError(f"{name} must have shape (samples, {features or 'features'}), got {X.shape}")
    X = cast(X, measurement_dtype(X))
    if not xp.all(xp.isfinite(X)):
        raise ValueError(f"{name} must be finite, but holds NaN or infinity")
    return X


def beside(state: Array, X: Array) -> Array:
    """A model's array on the device and in the dtype of its input."""
    return like(state, X, X.dtype)
