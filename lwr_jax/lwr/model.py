"""The state that every learner updates and every prediction reads."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from lwr_jax.errors import UsageError
from lwr_jax.lwr import placement

# A model holds a few [input, input, unit] arrays. These limits keep each within 1 GB.
MOST_INPUTS, MOST_ELEMENTS = 512, 2**28


class Scaling(NamedTuple):
    """The map from the caller's units to a model's coordinates. It may be more precise than the model."""

    shift: Array  # [column]
    scale: Array  # [column] 0 while the column has been constant

    @staticmethod
    def identity(shape: tuple[int, ...]) -> "Scaling":
        """The scaling that changes nothing, for columns of this shape."""
        return Scaling(jnp.zeros(shape), jnp.ones(shape))

    def standardize(self, values: Array, dtype: DTypeLike) -> Array:
        """(`values` [..., column] − shift) / scale in `dtype`, clipped so that squares cannot overflow."""
        limit = float(jnp.finfo(dtype).max) ** 0.25
        shift, scale = (jnp.broadcast_to(array, values.shape) for array in self)
        ratio = jnp.where(scale > 0, values - shift, 0) / jnp.where(scale > 0, scale, 1)
        return jnp.clip(ratio, -limit, limit).astype(dtype)

    def restore(self, standardized: Array) -> Array:
        """`standardized` [column] in the caller's units."""
        return self.shift + self.scale * standardized


class State(NamedTuple):
    """A model. Units live in standardised coordinates. `*output` is no axis for scalar targets, else one."""

    centers: Array  # [input, unit] c
    metric: Array  # [input, input, unit] D
    coefficients: Array  # [*output, input + 1, unit] β, the offset last
    covariance_root: Array  # [input + 1, input + 1, unit] S, where P = S Sᵀ
    active: Array  # [unit] which slots hold a unit
    mass: Array  # [unit] the remembered sum of each unit's shares of the samples
    noise: Array  # [*output, unit] the variance of the learnt targets about the prediction, near each unit
    inputs: Scaling
    targets: Scaling
    # What one learner keeps for itself: nothing for the paper's, else an `adaptive.AdaptiveState`. Its
    # `per_unit` is a tree of [..., unit] arrays, and its `variance` method gives the intervals.
    learner: Any = None

    def mass_shares(self) -> Array:
        """[unit] Each unit's part of the samples that the model remembers."""
        mass = self.mass * self.active
        return mass / (mass.sum() + 1e-30)

    def per_unit(self) -> tuple[Any, ...]:
        """Every array whose last axis is the units, as a tree."""
        return (*self[:7], self.learner and self.learner.per_unit)

    def with_per_unit(self, arrays: tuple[Any, ...]) -> "State":
        """This model with other `arrays`, arranged as `per_unit` gives them."""
        learner = self.learner and self.learner._replace(per_unit=arrays[7])
        return self._replace(**dict(zip(self._fields, arrays[:7], strict=False)), learner=learner)


class Info(NamedTuple):
    """What happened at one sample."""

    prediction: Array  # [*output] made before learning from the sample
    skipped: Array  # [] the sample was not finite or its weight was negative, and it changed nothing
    diverged: Array  # [] the prediction was not finite: the model has overflowed
    full: Array  # [] a new unit was wanted and no slot was free


def check_size(inputs: int, units: int) -> None:
    """Raise `UsageError` if a model with so many inputs and units would be past the limits."""
    if inputs > MOST_INPUTS:
        raise UsageError(f"a model takes at most {MOST_INPUTS} inputs; got {inputs}. Select or project them")
    if units * (inputs + 1) ** 2 > MOST_ELEMENTS:
        most = MOST_ELEMENTS // (inputs + 1) ** 2
        raise UsageError(f"a model with {inputs} inputs holds at most {most} units; got {units}")


def untrained(centers: Array, metric: Array, covariance: float, inputs: Scaling, targets: Scaling) -> State:
    """Units that predict 0.

    Args:
        centers, metric: c [input, unit] and D [input, input, unit].
        covariance: the diagonal of P.
        inputs, targets: the model's coordinates. The shape of `targets` is that of a prediction.

    Returns:
        A model with every slot in use.
    """
    features, count = len(centers) + 1, centers.shape[1]
    return State(
        centers=centers,
        metric=metric,
        coefficients=jnp.zeros((*targets.shift.shape, features, count), centers.dtype),
        covariance_root=placement.diagonal(jnp.full(features, covariance**0.5, centers.dtype), count),
        active=jnp.ones(count, bool),
        mass=jnp.zeros(count, centers.dtype),
        noise=jnp.ones((*targets.shift.shape, count), centers.dtype),
        inputs=inputs,
        targets=targets,
    )


@functools.partial(jax.jit, static_argnames="capacity")
def with_capacity(state: State, capacity: int) -> State:
    """Make room for more units.

    Args:
        state: any model.
        capacity: the least number of slots that it should have.

    Returns:
        The same model, the added slots empty.
    """
    check_size(len(state.centers), capacity)
    extra = max(capacity - len(state.active), 0)

    def pad(array: Array) -> Array:
        return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)], "edge")

    padded = state.with_per_unit(jax.tree.map(pad, state.per_unit()))
    return padded._replace(active=jnp.pad(state.active, (0, extra)))
