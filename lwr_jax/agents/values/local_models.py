"""Locally weighted value functions: the paper's, and one that learns from the blended error with traces."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.values.base import Lesson, ValueFunction
from lwr_jax.agents.values.traces import true_online
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.errors import UsageError
from lwr_jax.lwr import placement, rules, units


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

    def place(self, observations: Box) -> Fields:
        low, high = (jnp.array(bound, float) for bound in observations)
        if self.metric and len(self.metric) != len(low):
            raise UsageError(f"metric must have {len(low)} values, one an observation; got {self.metric}")
        centers = placement.grid_centers(low, high, placement.grid_side(self.units, len(low)))
        deviation = self.width * placement.spacing(low, high, self.units)
        diagonal = jnp.array(self.metric, low.dtype) if self.metric else deviation**-2
        scale = jnp.sqrt(diagonal) if self.slopes == "widths" else jnp.ones_like(low)
        return Fields(centers, placement.diagonal(diagonal, self.units), self.slope_scale * scale)

    def flat_coefficients(self, fields: Fields, outputs: int) -> Array:
        inputs, count = fields.centers.shape
        zeros = jnp.zeros((outputs, inputs + 1, count), fields.centers.dtype)
        return zeros.at[:, -1].set(self.initial_value)


class PaperState(NamedTuple):
    fields: Fields
    coefficients: Array  # [output, observation + 1, unit]


class PaperCode(NamedTuple):
    observation: Array  # [observation]
    weight: Array  # [unit], or [output, unit] if fields adapt
    feature: Array  # [observation + 1, unit], likewise


class PaperModels(LocalValues):
    """Eq. 12: one model an action, each unit learning from its own error."""

    adapt: bool = setting(True, "move and reshape the fields (eq. 6 and 7)")
    center_rate: float = setting(0.001, "η of eq. 6", low=0, high=1)
    max_error: float = setting(10.0, "e_max of eq. 6", positive=True)
    metric_rate: float = setting(0.001, "ρ of eq. 7", low=0)
    ranked: int = setting(4, "M of eq. 7", low=2, high=32)

    def init(self, key: Array, observations: Box, outputs: int) -> PaperState:
        fields = self.place(observations)
        coefficients = self.flat_coefficients(fields, outputs)
        if self.adapt:
            fields = jax.tree.map(lambda field: jnp.stack([field] * outputs), fields)
        return PaperState(fields, coefficients)

    def encode(self, state: PaperState, observation: Array) -> PaperCode:
        evaluate = jax.vmap(Fields.evaluate, (0, None)) if self.adapt else Fields.evaluate
        distance, feature = evaluate(state.fields, observation)
        return PaperCode(observation, units.activations(distance), feature)

    def values(self, state: PaperState, code: PaperCode) -> Array:
        local = units.local_predictions(state.coefficients, jnp.moveaxis(code.feature, -2, 0))
        return (code.weight * local).sum(-1) / code.weight.sum(-1)

    def learn(self, state: PaperState, lesson: Lesson) -> PaperState:
        fields, action = state.fields, lesson.output
        observation, weight, feature = lesson.code
        if self.adapt:
            # The code is out of date if the last step changed this action's fields.
            own = jax.tree.map(lambda field: field[action], fields)
            distance, feature = own.evaluate(observation)
            weight = units.activations(distance)
        error = lesson.target - units.local_predictions(state.coefficients[action], feature)
        learnt = rules.delta_rule(state.coefficients[action], feature, self.alpha * weight * error)
        if self.adapt:
            offset, miss = units.offsets(own.centers, observation), jnp.abs(error)
            active = rules.most_active(distance, self.ranked)
            centers = rules.move_center(
                own.centers, offset, active[0], miss, self.center_rate, self.max_error
            )
            metric = rules.reshape_fields(own.metric, offset, active, miss, self.metric_rate)
            fields = fields._replace(
                centers=fields.centers.at[action].set(centers), metric=fields.metric.at[action].set(metric)
            )
        return PaperState(fields, state.coefficients.at[action].set(learnt))


class BlendedState(NamedTuple):
    fields: Fields
    coefficients: Array  # [output, observation + 1, unit]
    trace: Array  # [output, observation + 1, unit]


class BlendedModels(LocalValues):
    """True online TD(λ) on the error of the blended value, which is linear in the coefficients."""

    trace_decay: float = setting(0.9, "λ", low=0, high=1)

    def init(self, key: Array, observations: Box, outputs: int) -> BlendedState:
        fields = self.place(observations)
        coefficients = self.flat_coefficients(fields, outputs)
        return BlendedState(fields, coefficients, jnp.zeros_like(coefficients))

    def encode(self, state: BlendedState, observation: Array) -> Array:
        """The value's gradient: x̃ w / Σw, as [observation + 1, unit]."""
        distance, feature = state.fields.evaluate(observation)
        return feature * units.shares(distance)

    def values(self, state: BlendedState, code: Array) -> Array:
        return units.local_predictions(state.coefficients, code).sum(-1)

    def learn(self, state: BlendedState, lesson: Lesson) -> BlendedState:
        taken = jnp.arange(len(state.coefficients)) == lesson.output
        gradient = jnp.where(taken[:, None, None], lesson.code, 0)
        learnt = true_online(state.coefficients, state.trace, gradient, lesson, self.alpha, self.trace_decay)
        return BlendedState(state.fields, *learnt)

    def clear(self, state: BlendedState) -> BlendedState:
        return state._replace(trace=jnp.zeros_like(state.trace))
