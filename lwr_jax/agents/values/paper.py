"""The LWR paper's action values (section 3.2)."""

import functools
from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.branches import with_shortcut
from lwr_jax._xla.elementwise import unfused, worth_keeping
from lwr_jax._xla.sums import softmax_mean, two_sums
from lwr_jax._xla.writes import change_units, step_row
from lwr_jax.agents.values.base import Lesson
from lwr_jax.agents.values.local_models import Fields, LocalValues
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.lwr import rules, units

FAINTEST = 1e-13


class PaperState(NamedTuple):
    """What `PaperModels` keeps."""

    fields: Fields
    coefficients: Array  # [output, observation + 1, unit]


class PaperCode(NamedTuple):
    """An observation, as `PaperModels` encodes it."""

    observation: Array  # [observation]
    weight: (
        Array | None
    )  # [unit], which can be kept if fields are fixed: it is then the same for every action

    def through(self, fields: Fields) -> tuple[Array, Array, Array]:
        """One model's dᵀDd, w and x̃."""
        distance, feature = fields.evaluate(self.observation)
        return distance, units.activations(distance) if self.weight is None else self.weight, feature


@final
class PaperModels(LocalValues, tag="paper-models"):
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
        weight = (
            None if self.adapt else worth_keeping(units.activations(state.fields.evaluate(observation)[0]))
        )
        return PaperCode(observation, weight)

    def values(self, state: PaperState, code: PaperCode) -> Array:
        def exact(fields: Fields, coefficients: Array, observation: Array) -> Array:
            distance, feature = fields.evaluate(observation)
            return softmax_mean(-0.5 * distance, units.local_predictions(coefficients, feature))

        def sums(fields: Fields, coefficients: Array) -> tuple[Array, Array]:
            _, weight, feature = code.through(fields)
            return two_sums(weight * units.local_predictions(coefficients, feature), weight)

        def as_written() -> tuple[Array, Array]:
            """Eq. 2 itself, which holds unless every w is near the floor of `units.activations`."""
            weighted, total = jax.vmap(sums, axes)(*state)
            return weighted / total, (total > FAINTEST).all()

        axes = (0 if self.adapt else None, 0)
        observations = unfused(jnp.tile(code.observation, (len(state.coefficients), 1)))
        return with_shortcut(lambda: jax.vmap(exact, (*axes, 0))(*state, observations), as_written)

    def learn(self, state: PaperState, lesson: Lesson) -> PaperState:
        fields, action, observation = state.fields, lesson.output, lesson.code.observation
        own = jax.tree.map(lambda field: field[action], fields) if self.adapt else fields
        distance, weight, feature = lesson.code.through(own)
        error = lesson.target - units.local_predictions(state.coefficients[action], feature)
        if self.adapt:
            distance, error = unfused((distance, error))
        coefficients = step_row(
            lambda old, step: rules.delta_rule(old, feature, step),
            state.coefficients,
            action,
            self.alpha * weight * error,
        )
        if self.adapt:
            offset = units.offsets(own.centers, observation)
            centers, metric = change_units(
                functools.partial(rules.adapt_fields, self),
                (fields.centers, fields.metric),
                action,
                rules.most_active(distance, self.ranked),
                offset,
                distance,
                jnp.abs(error),
            )
            fields = fields._replace(centers=centers, metric=metric)
        return PaperState(fields, coefficients)
