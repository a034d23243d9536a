"""Locally weighted regression as a scikit-learn estimator. Needs the `sklearn` extra."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lwr_jax import lwr
from lwr_jax.config import Allowed
from lwr_jax.errors import UsageError
from lwr_jax.lwr import blocks, committee
from lwr_jax.lwr.committee import Rows


class Frame(NamedTuple):
    """Removes each column's offset and magnitude in float64, before float32 could round the rest away."""

    origin: np.ndarray
    unit: np.ndarray  # a power of two, so dividing by it rounds nothing

    @classmethod
    def of(cls, values: np.ndarray) -> "Frame":
        origin = np.median(values, 0)
        extent = np.abs(values - origin).max(0)
        return cls(origin, np.ldexp(1.0, np.frexp(np.where(extent > 0, extent, origin))[1]))

    def enter(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.origin) / self.unit, -1e30, 1e30)


class LWRRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Local linear models that find their own number, places and widths. Data needs no scaling.

    Parameters
    ----------
    max_units : int or None
        The most local models in each member. None chooses by the size of the data.
    n_members : int
        How many refined models `fit` averages. `partial_fit` alone grows one.
    online : lwr.Adaptive or None
        Settings of the online learner, which also starts each member.
    refinement : lwr.Refinement or None
        Settings of the batch refinement in `fit`.
    dtype : "float32" or "float64"
    random_state : int, RandomState or None
        Orders and holds out the rows in `fit`. `partial_fit` draws nothing.

    Attributes
    ----------
    states_ : list of lwr.State
    n_units_ : int
        Local models in all members together.
    full_ : bool
        The latest `partial_fit` wanted a unit when none was free. Learning goes on regardless.
    """

    def __init__(
        self,
        max_units: int | None = None,
        *,
        n_members: int = 8,
        online: lwr.Adaptive | None = None,
        refinement: lwr.Refinement | None = None,
        dtype: str = "float32",
        random_state: Any = None,
    ) -> None:
        self.max_units = max_units
        self.n_members = n_members
        self.online = online
        self.refinement = refinement
        self.dtype = dtype
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, grow the members and refine them. Only the weights' ratios matter."""
        config = self._config(committee.START)
        members = Allowed(low=1).convert("n_members", int, self.n_members)
        if self.refinement is not None:
            Allowed().convert("refinement", lwr.Refinement, self.refinement).validated()
        self.__dict__.pop("states_", None)
        rows = self._rows(X, y, sample_weight, first=True)
        if not rows.weights.any():
            raise UsageError("sample_weight must not be all zero")
        rows = self._framed(committee.distinct(rows), first=True)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        with self._precision():
            self._keep(committee.fit(config, self.refinement, rows, members, seed), full=False)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn each row once, in order, going on from any earlier fit. A weight counts as so many rows."""
        config, first = self._config(lwr.Adaptive()), not self.__sklearn_is_fitted__()
        rows = self._framed(self._rows(X, y, sample_weight, first), first)
        inputs, outputs = rows.xs.shape[1], rows.ys.shape[1]
        with self._precision():
            states = [lwr.empty(config, inputs, outputs)] if first else jax.device_put(self.states_)
            slots = config.slots(inputs)
            roomy = (
                state if len(state.active) >= slots else lwr.with_capacity(state, slots) for state in states
            )
            learnt = [blocks.learn(config, state, *rows) for state in roomy]
        self._keep([state for state, _ in learnt], any(full for _, full in learnt))
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The prediction, and with `return_std` the standard deviation of a new target about it."""
        mean = self._average(lwr.predict, X) * self.target_frame_.unit + self.target_frame_.origin
        shape = (len(mean), *self.target_shape_)
        if return_std:
            return mean.reshape(shape), (self._average(lwr.deviation, X) * self.target_frame_.unit).reshape(
                shape
            )
        return mean.reshape(shape)

    def coverage(self, X: ArrayLike) -> np.ndarray:
        """For each row, from 1 at the centre of a unit to 0 far from all of them."""
        return self._average(lwr.coverage, X)

    def jacobian(self, X: ArrayLike) -> np.ndarray:
        """The derivative of `predict`, as [row, input] or [row, output, input]."""
        slopes = self._average(lwr.jacobian, X) * self.target_frame_.unit[:, None] / self.input_frame_.unit
        return slopes.reshape(len(slopes), *self.target_shape_, -1)

    @property
    def n_units_(self) -> int:
        return int(sum(np.count_nonzero(state.active) for state in self.states_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "states_")

    def _keep(self, states: list[lwr.State], full: bool) -> None:
        # As NumPy arrays, states unpickle in their own precision and on any device.
        self.states_: list[lwr.State] = jax.device_get(states)
        self.full_ = full

    def _config(self, default: lwr.Adaptive) -> lwr.Adaptive:
        config = Allowed().convert("online", lwr.Adaptive, self.online or default)
        if self.max_units is not None:
            config = config.replace(
                capacity=Allowed(low=1, high=2**16).convert("max_units", int, self.max_units)
            )
        return config.validated()

    def _precision(self) -> Any:
        return jax.enable_x64(
            Allowed(choices=("float32", "float64")).convert("dtype", str, self.dtype) == "float64"
        )

    def _rows(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, first: bool) -> Rows:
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
        elif np.prod(ys.shape[1:]) != np.prod(self.target_shape_):
            raise UsageError(f"y must have shape {(len(xs), *self.target_shape_)}, as before; got {ys.shape}")
        return Rows(xs, ys.reshape(len(xs), -1), weights)

    def _framed(self, rows: Rows, first: bool) -> Rows:
        if first:
            counted = rows.take(rows.weights > 0) if rows.weights.any() else rows
            self.input_frame_, self.target_frame_ = Frame.of(counted.xs), Frame.of(counted.ys)
        return Rows(self.input_frame_.enter(rows.xs), self.target_frame_.enter(rows.ys), rows.weights)

    def _average(self, function: Callable[..., jax.Array], X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        xs = self.input_frame_.enter(validate_data(self, X, reset=False, dtype=np.float64))
        with self._precision():
            return sum(
                (blocks.query(function, jax.device_put(state), xs) for state in self.states_), np.zeros(())
            ) / len(self.states_)
