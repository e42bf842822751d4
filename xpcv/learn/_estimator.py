"""What all estimators share: scikit-learn's protocol, and saving without pickle."""

import dataclasses
import importlib
import json
from typing import Any, ClassVar, Self

from xpcv._typing import Array, PathLike
from xpcv.backend.arrays import as_array, like, namespace
from xpcv.backend.dtypes import cast, measurement_dtype
from xpcv.backend.host.learn.labels import accuracy
from xpcv.backend.storage import load_model, save_model


@dataclasses.dataclass(eq=False)
class Estimator:
    """A subclass's fields are its parameters. `STATE` names the arrays that `fit` sets, with their axes.

    Axes with the same letter have the same length, and a digit is a length. `load` checks this.
    """

    STATE: ClassVar[dict[str, str]] = {}
    FORMAT_VERSION: ClassVar[int] = 1

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self) if field.init}

    def set_params(self, **parameters: Any) -> Self:
        for name, value in parameters.items():
            if name not in self.get_params():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return all(getattr(self, name, None) is not None for name in self.STATE)

    def __sklearn_tags__(self) -> Any:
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
        """Write the trained model as an .npz file."""
        self._require_fit()
        kept = {
            name: value for name, value in self.get_params().items() if name != "rng" or type(value) is int
        }
        parameters = json.dumps(kept, default=lambda number: number.tolist())
        state = {name: getattr(self, name) for name in self.STATE}
        save_model(path, type(self).__name__, self.FORMAT_VERSION, {"parameters": parameters, **state})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote. It works on whichever device its input is on."""

        def build(fields: dict[str, Any]) -> Any:
            model, lengths = cls(**json.loads(fields["parameters"])), {str(n): n for n in range(10)}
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

        return load_model(path, cls.__name__, cls.FORMAT_VERSION, build)


class Classifier(Estimator):
    classes_: Any
    predict: Any

    def score(self, X: Any, y: Any) -> float:
        """The share of samples whose label is predicted."""
        return accuracy(self.predict(X), y)


class Transformer(Estimator):
    fit: Any
    transform: Any

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X, y).transform(X)


def as_samples(X: Any, features: int | None = None, name: str = "X") -> Array:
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
