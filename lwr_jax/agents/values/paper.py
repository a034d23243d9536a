"""The LWR paper's action values (section 3.2)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.values.base import Lesson
from lwr_jax.agents.values.local_models import Fields, LocalValues
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.lwr import rules, units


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
