"""Receptive fields over an observation, common to the locally weighted value functions."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.values.base import ValueFunction
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.errors import UsageError
from lwr_jax.lwr import placement, units


class Fields(NamedTuple):
    """Shared by all outputs, or with a leading output axis if each adapts its own."""

    centers: Array  # [observation, unit]
    metric: Array  # [observation, observation, unit]
    slope_scale: Array  # [observation]

    def evaluate(self, observation: Array) -> tuple[Array, Array]:
        """Each unit's dᵀDd [unit] and x̃ [observation + 1, unit]."""
        offset = units.offsets(self.centers, observation)
        return units.squared_distances(self.metric, offset), units.features(offset, self.slope_scale)


class LocalValues(ValueFunction):
    """Settings and placement common to the locally weighted value functions."""

    units: int = setting(49, "local models an action, on a grid", low=1, high=2**16)
    width: float = setting(0.45, "standard deviation of a field, in grid spacings", positive=True)
    metric: tuple[float, ...] = setting((), "diagonal of D, used in place of width if given", positive=True)
    slopes: str = setting("widths", "d in x̃ is in field widths or raw units", choices=("widths", "raw"))
    slope_scale: float = setting(1.0, "further factor on d in x̃", low=0)

    def check(self) -> None:
        if self.metric and self.width != LocalValues.width:
            raise UsageError(
                "width has no effect while metric is given; also set metric to nothing (metric=)"
            )

    def receptive_fields(self, state: Any) -> ReceptiveFields:
        centers, metric = np.asarray(state.fields.centers), np.asarray(state.fields.metric)
        if centers.ndim == 3:
            return ReceptiveFields("the last action's values", centers[-1], metric[-1])
        active = np.asarray(getattr(state, "active", np.ones(centers.shape[1], bool)))
        return ReceptiveFields("the values", centers[:, active], metric[..., active])

    def place(self, observations: Box) -> Fields:
        """Equal fields on an even grid over `observations`."""
        low, high = observations.bounds("a grid of local models")
        if self.metric and len(self.metric) != len(low):
            raise UsageError(f"metric must have {len(low)} values, one an observation; got {self.metric}")
        centers = placement.grid_centers(low, high, placement.grid_side(self.units, len(low)))
        deviation = self.width * placement.spacing(low, high, self.units)
        diagonal = jnp.array(self.metric, low.dtype) if self.metric else deviation**-2
        scale = jnp.sqrt(diagonal) if self.slopes == "widths" else jnp.ones_like(low)
        return Fields(centers, placement.diagonal(diagonal, self.units), self.slope_scale * scale)

    def flat_coefficients(self, fields: Fields, outputs: int) -> Array:
        """β [output, observation + 1, unit] of models that all predict `initial_value`."""
        inputs, count = fields.centers.shape
        zeros = jnp.zeros((outputs, inputs + 1, count), fields.centers.dtype)
        return zeros.at[:, -1].set(self.initial_value)
