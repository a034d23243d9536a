"""Locally weighted regression as a scikit-learn estimator. Needs the `sklearn` extra."""

import dataclasses
import json
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm import tqdm

from lwr_jax import lwr
from lwr_jax.config import Allowed, Config
from lwr_jax.errors import UsageError
from lwr_jax.lwr import format_1, inspection, storage
from lwr_jax.lwr.adaptive import learner, rehearsal
from lwr_jax.lwr.batch import committee
from lwr_jax.lwr.batch.rows import Rows
from lwr_jax.lwr.format_1 import Frame  # noqa: F401  Pickles of release 0.1.0 look for it here.
from lwr_jax.lwr.live import LiveModel
from lwr_jax.lwr.model import Scaling, check_size
from lwr_jax.lwr.prediction import in_blocks

# Without `max_units`, online learning may double a model's capacity until it is this many times the default,
# or this many units.
MOST_GROWTH, MOST_UNITS = 8, 512
NESTED: dict[str, type[Config]] = {"online": lwr.Adaptive, "refinement": lwr.Refinement}
PROGRESS_ROWS = 4096


class LWRRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Local linear models that find their own number, places and widths. Data needs no scaling.

    Parameters
    ----------
    max_units : int or None
        The slots of each member, all made at the start. None chooses by the data, and adds slots as needed.
    n_members : int
        How many refined models `fit` averages. Online learning alone grows one.
    online : lwr.Adaptive or None
        Settings of the online learner, which also starts each member.
    refinement : lwr.Refinement or None
        Settings of the batch refinement in `fit`.
    input_range : (low, high) or None
        The bounds of each input, if known. They fix the scale of a model that starts online.
    dtype : "float32" or "float64"
    random_state : int, RandomState or None
        Orders and holds out the rows in `fit`. Online learning draws nothing.
    verbose : bool
        Show the progress of `fit` and `partial_fit`.

    Attributes
    ----------
    states_ : list of lwr.State
        The members, in the units of X and y.
    n_units_ : int
        Local models in all members together.
    full_ : bool
        The latest online call wanted a unit when none was free. Learning goes on regardless.
    """

    def __init__(
        self,
        max_units: int | None = None,
        *,
        n_members: int = 8,
        online: lwr.Adaptive | None = None,
        refinement: lwr.Refinement | None = None,
        input_range: tuple[ArrayLike, ArrayLike] | None = None,
        dtype: str = "float32",
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.max_units = max_units
        self.n_members = n_members
        self.online = online
        self.refinement = refinement
        self.input_range = input_range
        self.dtype = dtype
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, grow the members and refine them.

        Args:
            X, y: [row, input], and [row] or [row, output].
            sample_weight: [row]. Only the ratios matter.

        Returns:
            This estimator.
        """
        config, members = self._config(), Allowed(low=1).convert("n_members", int, self.n_members)
        refinement = Allowed().convert("refinement", lwr.Refinement, self._nested("refinement"))
        self.__dict__.pop("_members", None)
        rows = self._rows(X, y, sample_weight)
        if not rows.weights.any():
            raise UsageError("sample_weight must not be all zero")
        seed, dtype = check_random_state(self.random_state).randint(2**31 - 1), self._dtype()
        self.states_ = committee.fit(config, refinement.validated(), rows, members, seed, dtype, self.verbose)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the rows in order, going on from any earlier fit.

        Args:
            X, y: [row, input], and [row] or [row, output].
            sample_weight: [row] multiplies each row's influence.

        Returns:
            This estimator.
        """
        table = np.column_stack(self._rows(X, y, sample_weight))
        members, full = self._live(), False
        with tqdm(total=len(table), unit="rows", disable=not self.verbose) as bar:
            for rows in np.split(table, range(PROGRESS_ROWS, len(table), PROGRESS_ROWS)):
                full |= any([member.learn(rows) for member in members])  # noqa: C419  Every one must learn.
                bar.update(len(rows))
        self.full_ = full
        return self

    def learn_one(self, x: ArrayLike | Mapping[Any, float], y: ArrayLike, weight: float = 1.0) -> None:
        """`partial_fit` for one row, at a small fraction of its cost. Only the first call compiles.

        Args:
            x: [input], or a dict with the same keys every time.
            y: a number, or [output].
            weight: multiplies the row's influence.
        """
        if first := not self.__sklearn_is_fitted__():
            self._rows([list(x.values()) if isinstance(x, Mapping) else x], [y], weight)
            if isinstance(x, Mapping):
                self.input_keys_ = list(x)
        target = [y] if isinstance(y, float) else np.ravel(np.asarray(y, float)).tolist()
        if len(target) != math.prod(self.target_shape_):
            raise UsageError(f"y must have shape {self.target_shape_}, as before; got {np.shape(y)}")
        row = [*self._inputs(x), *target, weight]
        if not (all(map(math.isfinite, row)) and weight >= 0):
            raise UsageError(f"y must be finite, and weight finite and not negative; got {target}, {weight}")
        self.full_ = any([member.learn([row]) for member in self._live()])  # noqa: C419
        if first:
            self.predict_one(x)  # Compile now, and not in mid-stream.

    def predict_one(self, x: ArrayLike | Mapping[Any, float], return_std: bool = False) -> Any:
        """`predict` for one row, at a small fraction of its cost.

        Args:
            x: [input], or a dict with the keys that `learn_one` was given.
            return_std: also give the standard deviation of a new target about the prediction.

        Returns:
            A number or [output], or a pair of them. Before any row is learnt, 0 with an infinite deviation.
        """
        if not self.__sklearn_is_fitted__():
            return (0.0, math.inf) if return_std else 0.0
        inputs, members = self._inputs(x), self._live()
        results = [member.predict_one(inputs, return_std) for member in members]
        result = results[0] if len(members) == 1 else np.mean(results, 0)
        mean, deviation = np.array(result) if self.target_shape_ else result.ravel().tolist()
        return (mean, deviation) if return_std else mean

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict at `X` [row, input].

        Returns:
            [row] or [row, output], and with `return_std` the standard deviation of a new target about it.
        """
        xs = self._queries(X)
        shape = (len(xs), *self.target_shape_)
        mean = self._average(lwr.predict, xs).reshape(shape)
        return (mean, self._average(lwr.deviation, xs).reshape(shape)) if return_std else mean

    def coverage(self, X: ArrayLike) -> np.ndarray:
        """For each row of `X` [row, input], from 1 at the centre of a unit to 0 far from all of them."""
        return self._average(lwr.coverage, self._queries(X))

    def jacobian(self, X: ArrayLike) -> np.ndarray:
        """The derivative of `predict` at `X` [row, input], as [row, input] or [row, output, input]."""
        return self._slopes(self._queries(X))

    def local_models(self) -> list[lwr.LocalModels]:
        """The units of each member, in the units of X and y. `predict` is the mean of the members' blends."""
        check_is_fitted(self)
        shape = -1, *self.target_shape_
        return [
            own._replace(
                values=own.values.reshape(shape),
                slopes=own.slopes.reshape(*shape, self.n_features_in_),
                noise=own.noise.reshape(shape),
            )
            for own in map(lwr.local_models, self.states_)
        ]

    def relevance(self, X: ArrayLike | None = None) -> np.ndarray:
        """The typical change of the prediction for one standard deviation of each input, in the units of y.

        Args:
            X: [row, input] where to judge it. By default, the rows stored for rehearsal.

        Returns:
            [input] or [output, input].
        """
        check_is_fitted(self)
        stored = rehearsal.stored_rows(self.states_[0].learner.store)[:, : self.n_features_in_]
        if X is None and not len(stored):
            raise UsageError("this estimator has stored no rows: give X")
        xs = stored if X is None else self._queries(X)
        return np.asarray(inspection.typical_change(self._slopes(xs), xs))

    def save(self, path: storage.File) -> None:
        """Write the fitted estimator and its parameters to exactly `path`, without pickle."""
        check_is_fitted(self)
        fields = self.__getstate__()
        arrays = {f"{i}.{name}": a for i, own in enumerate(fields.pop("members")) for name, a in own.items()}
        fields = {name: value for name, value in fields.items() if not name.startswith("_")}
        if not isinstance(self.random_state, numbers.Integral):
            fields["random_state"] = None
        text = json.dumps([len(self.states_), fields], default=lambda array: np.asarray(array).tolist())
        storage.write(path, arrays | {"estimator": text})

    @classmethod
    def load(cls, path: storage.File) -> Self:
        """The estimator that `save` wrote to `path`. `UsageError` names the cause if it cannot be read."""
        with storage.reading(path) as arrays:
            if "format_version" in arrays:
                raise ValueError("it holds one bare model; use lwr.load")
            count, fields = json.loads(str(arrays["estimator"]))
            fields["target_shape_"] = tuple(fields["target_shape_"])
            if "feature_names_in_" in fields:
                fields["feature_names_in_"] = np.array(fields["feature_names_in_"], object)
            members = [
                {name.removeprefix(f"{i}."): a for name, a in arrays.items() if name.startswith(f"{i}.")}
                for i in range(count)
            ]
            estimator = cls.__new__(cls)
            estimator.__setstate__(fields | {"members": members})
        return estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. With `deep`, also each nested setting, such as `online__memory`."""
        params = super().get_params(deep)
        for name, kind in NESTED.items():
            if deep and isinstance(config := self._nested(name), kind):
                params |= _flattened(name, config)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or nested settings such as `online__growing__narrowing`. Returns this estimator."""
        nested = {name: value for name, value in params.items() if name.split("__")[0] in NESTED}
        super().set_params(**{name: value for name, value in params.items() if name not in nested})
        # A whole config comes before the settings within it. A setting that is already so changes nothing.
        for name in sorted(nested, key=len):
            known = self.get_params()
            if name not in known:
                raise UsageError(f"LWRRegressor has no parameter {name}; `get_params()` lists them")
            top, *path = name.split("__")
            if not path or known[name] != nested[name]:
                setattr(self, top, _replaced(self._nested(top), path, nested[name]))
        return self

    @property
    def states_(self) -> list[lwr.State]:
        return [member if isinstance(member, lwr.State) else member.state for member in self._members]

    @states_.setter
    def states_(self, states: list[lwr.State]) -> None:
        # Members go to the device when first used online, under the settings of that moment.
        self._members: list[Any] = list(states)
        self._live_settings: tuple[Any, ...] | None = None
        self.full_ = False

    @property
    def n_units_(self) -> int:
        return int(sum(np.count_nonzero(state.active) for state in self.states_))

    def __sklearn_is_fitted__(self) -> bool:
        return "_members" in self.__dict__

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and NumPy arrays only, so that a pickle depends on no other name in this package."""
        fields = dict(super().__getstate__())
        for name, kind in NESTED.items():
            if isinstance(fields[name], kind):
                fields[name] = dataclasses.asdict(fields[name])
        if fields.pop("_members", None):
            fields["members"] = [storage.to_arrays(state) for state in self.states_]
        fields.pop("_live_settings", None)
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        fields = {"input_range": None, "verbose": False} | fields
        for name, kind in NESTED.items():
            if isinstance(fields[name], dict):
                fields[name] = _rebuilt(kind, fields[name])
        if "states_" in fields:
            frames = fields.pop("input_frame_"), fields.pop("target_frame_")
            self.states_ = [format_1.without_frames(state, *frames) for state in fields.pop("states_")]
        if "members" in fields:
            self.states_ = [storage.from_arrays(arrays) for arrays in fields.pop("members")]
        self.__dict__.update(fields)

    def _nested(self, name: str) -> Any:
        return NESTED[name]() if getattr(self, name) is None else getattr(self, name)

    def _config(self) -> lwr.Adaptive:
        config = Allowed().convert("online", lwr.Adaptive, self._nested("online"))
        if self.max_units is not None:
            capacity = Allowed(low=1, high=2**16).convert("max_units", int, self.max_units)
            config = config.replace(capacity=capacity)
        return config.validated()

    def _dtype(self) -> str:
        return Allowed(choices=("float32", "float64")).convert("dtype", str, self.dtype)

    def _live(self) -> list[LiveModel]:
        """The members on the device, made anew if there are none or the settings have changed."""
        settings = self.online, self.max_units
        if getattr(self, "_live_settings", None) == settings and self.__sklearn_is_fitted__():
            return self._members
        config = self._config()
        slots = config.slots(self.n_features_in_)
        check_size(self.n_features_in_, slots)
        states = self.states_ if self.__sklearn_is_fitted__() else [self._blank(config)]
        most = slots if config.capacity else min(MOST_GROWTH * slots, MOST_UNITS)
        self._members = [LiveModel(config, state, slots, most) for state in states]
        self._live_settings = settings
        return self._members

    def _blank(self, config: lwr.Adaptive) -> lwr.State:
        inputs, outputs = self.n_features_in_, math.prod(self.target_shape_)
        with jax.enable_x64(True):
            bounds = (None, None) if self.input_range is None else self.input_range
            if len(bounds) != 2:
                raise UsageError(f"input_range must be a pair (low, high); got {bounds!r}")
            scaling = learner.input_scaling(bounds[0], bounds[1], inputs)
            return learner.blank(config, scaling, Scaling(*np.zeros((2, outputs))), self._dtype())

    def _rows(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        first = not self.__sklearn_is_fitted__()
        xs, ys = validate_data(self, X, y, reset=first, dtype=np.float64, multi_output=True, y_numeric=True)
        ys = check_array(ys, ensure_2d=False, dtype=np.float64, input_name="y")
        weights = np.ones(len(xs))
        if sample_weight is not None:
            given = np.full(len(xs), sample_weight) if np.isscalar(sample_weight) else sample_weight
            weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != (len(xs),) or (weights < 0).any():
            raise UsageError(f"sample_weight must be {len(xs)} numbers, none negative")
        if first:
            self.target_shape_ = ys.shape[1:]
            self.__dict__.pop("input_keys_", None)
        elif np.prod(ys.shape[1:]) != np.prod(self.target_shape_):
            raise UsageError(f"y must have shape {(len(xs), *self.target_shape_)}, as before; got {ys.shape}")
        return Rows(xs, ys.reshape(len(xs), -1), weights)

    def _inputs(self, x: Any) -> list[float]:
        """One row as checked numbers. scikit-learn's own checks would take longer than the learning."""
        if not isinstance(x, np.ndarray) and hasattr(x, "keys"):
            keys = getattr(self, "input_keys_", getattr(self, "feature_names_in_", None))
            if keys is None or set(keys) != set(x.keys()):
                expected = "no names, so give an array" if keys is None else f"the inputs {list(keys)}"
                raise UsageError(f"this estimator has learnt {expected}; got {list(x.keys())}")
            x = [x[key] for key in keys]
        x = np.asarray(x, float)
        if x.shape != (self.n_features_in_,) or not all(map(math.isfinite, values := x.tolist())):
            raise UsageError(f"x must be {self.n_features_in_} finite numbers; got {x}")
        return values

    def _queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=np.float64)

    def _slopes(self, xs: np.ndarray) -> np.ndarray:
        return self._average(lwr.jacobian, xs).reshape(len(xs), *self.target_shape_, -1)

    def _average(self, function: Callable[..., jax.Array], xs: np.ndarray) -> np.ndarray:
        with jax.enable_x64(True):
            return np.mean([in_blocks(function, state, xs) for state in self.states_], 0)


def _flattened(prefix: str, config: Config) -> dict[str, Any]:
    settings = {}
    for name in config.field_kinds:
        settings[key := f"{prefix}__{name}"] = value = getattr(config, name)
        settings |= _flattened(key, value) if isinstance(value, Config) else {}
    return settings


def _replaced(config: Any, path: list[str], value: Any) -> Any:
    return (
        config.replace(**{path[0]: _replaced(getattr(config, path[0]), path[1:], value)}) if path else value
    )


def _rebuilt(kind: Any, values: dict[str, Any]) -> Any:
    """The inverse of `dataclasses.asdict`. Settings that a later release has lost are dropped."""
    kinds = {name: kind.field_kinds[name] for name in values if name in kind.field_kinds}
    return kind(
        **{
            name: _rebuilt(own, v) if isinstance(v := values[name], dict) else v
            for name, own in kinds.items()
        }
    )
