"""Local models that learn from the error of their blend, with traces."""

from typing import NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.values.base import Lesson
from lwr_jax.agents.values.local_models import Fields, LocalValues
from lwr_jax.agents.values.traces import true_online
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.lwr import units


class BlendedState(NamedTuple):
    """What `BlendedModels` keeps."""

    fields: Fields
    coefficients: Array  # [output, observation + 1, unit]
    trace: Array  # [output, observation + 1, unit]


@final
class BlendedModels(LocalValues, tag="blended-models"):
    """True online TD(λ) on the error of the blended value, which is linear in the coefficients."""

    trace_decay: float = setting(0.9, "λ", low=0, high=1)

    def init(self, key: Array, observations: Box, outputs: int) -> BlendedState:
        fields = self.place(observations)
        coefficients = self.flat_coefficients(fields, outputs)
        return BlendedState(fields, coefficients, jnp.zeros_like(coefficients))

    def encode(self, state: BlendedState, observation: Array) -> Array:
        """The value's gradient: x̃ w / Σw, as [observation + 1, unit]."""
        distance, feature = state.fields.evaluate(observation)
        return feature * units.shares(distance)[None]

    def values(self, state: BlendedState, code: Array) -> Array:
        return units.local_predictions(state.coefficients, code).sum(-1)

    def learn(self, state: BlendedState, lesson: Lesson) -> BlendedState:
        # A CPU compiles rows of under 64 units to scalar code, so those are joined into one an output.
        outputs, features, count = state.trace.shape
        rows = (outputs, 1, features * count) if count < 64 else state.trace.shape
        taken = jnp.arange(outputs)[:, None, None] == lesson.output
        gradient = jnp.where(taken, lesson.code.reshape(rows[1:]), 0)
        weights, trace = state.coefficients.reshape(rows), state.trace.reshape(rows)
        learnt = true_online(weights, trace, gradient, lesson, self.alpha, self.trace_decay)
        return BlendedState(state.fields, *(array.reshape(state.trace.shape) for array in learnt))

    def clear(self, state: BlendedState) -> BlendedState:
        return state._replace(trace=jnp.zeros_like(state.trace))
