"""Local models with traces whose fields move, reshape, split and go as the TD errors ask."""

from typing import NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.sums import contract
from lwr_jax.agents.values.base import Lesson
from lwr_jax.agents.values.local_models import Fields, LocalValues
from lwr_jax.agents.values.traces import true_online
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.lwr import growth, own_error, units

LEAST_NOISE = 1e-6


class AdaptiveState(NamedTuple):
    fields: Fields
    coefficients: Array  # [output, observation + 1, unit]
    trace: Array  # [output, observation + 1, unit]
    active: Array  # [unit] which slots hold a unit
    noise: Array  # [unit] running mean of the squared TD error near each
    power: Array  # [unit] see `own_error.normalize`
    evidence: growth.Evidence


class Reading(NamedTuple):
    """The fields at one observation."""

    distance: Array  # [unit] dᵀDd
    feature: Array  # [observation + 1, unit]
    share: Array  # [unit]

    @staticmethod
    def of(state: AdaptiveState, observation: Array) -> "Reading":
        distance, feature = state.fields.evaluate(observation)
        share = jnp.where(state.active, units.shares(units.masked(distance, state.active)), 0)
        return Reading(distance, feature, share)


@final
class AdaptiveModels(LocalValues, tag="adaptive-models"):
    """`BlendedModels` with the regression's own-error rule, growth and pruning, starting from a grid.

    Coefficients follow true online TD(λ). The fields, which all outputs share, follow the one-step error.
    """

    trace_decay: float = setting(0.9, "λ", low=0, high=1)
    spare: int = setting(0, "slots for further units", low=0, high=2**16)
    reshape: bool = setting(True, "move and reshape each field by its own error")
    grow: bool = setting(True, "add and split units")
    prune: bool = setting(True, "remove units that hardly change the blend")
    memory: float = setting(300.0, "steps over which a unit averages its errors", low=1)
    fields: own_error.Rule = setting(
        own_error.Rule(metric_rate=0.001, center_rate=0.002, max_step=0.08), "how fields follow the errors"
    )
    growing: growth.Rule = setting(
        growth.Rule(
            novelty=14.0,
            split_after=30.0,
            significance=1.5,
            patience=3.0,
            separation=0.7,
            narrowing=3.0,
            trial=100.0,
            least_worth=0.5,
            eviction=4.0,
        ),
        "when units come and go",
    )

    def init(self, key: Array, observations: Box, outputs: int) -> AdaptiveState:
        grid, slots = self.place(observations), jnp.arange(self.units + self.spare)
        source = slots % self.units
        fields = grid._replace(centers=grid.centers[:, source], metric=grid.metric[..., source])
        coefficients = self.flat_coefficients(fields, outputs)
        return AdaptiveState(
            fields=fields,
            coefficients=coefficients,
            trace=jnp.zeros_like(coefficients),
            active=slots < self.units,
            noise=jnp.ones(len(slots)),
            power=jnp.zeros(len(slots)),
            evidence=growth.no_evidence(len(observations.low), len(slots)),
        )

    def encode(self, state: AdaptiveState, observation: Array) -> Array:
        """Nothing more can be kept: the fields will have changed by the time of the lesson."""
        return observation

    def values(self, state: AdaptiveState, code: Array) -> Array:
        at = Reading.of(state, code)
        return units.blend(units.local_predictions(state.coefficients, at.feature), at.share)

    def learn(self, state: AdaptiveState, lesson: Lesson) -> AdaptiveState:
        at, offset = Reading.of(state, lesson.code), units.offsets(state.fields.centers, lesson.code)
        pulled = contract(state.fields.metric, offset)
        own = lesson.target - units.local_predictions(state.coefficients[lesson.output], at.feature)
        error, rate = (at.share * own).sum(), at.share / self.memory
        taken = jnp.arange(len(state.coefficients)) == lesson.output
        gradient = jnp.where(taken[:, None, None], (at.feature * at.share[None])[None], 0)
        # A unit whose neighbours have gone serves far inputs, where x̃ is large and a full step overshoots.
        alpha = self.alpha / jnp.maximum(jnp.square(at.feature * at.share[None]).sum() / 2, 1)
        learnt = true_online(state.coefficients, state.trace, gradient, lesson, alpha, self.trace_decay)
        noise = state.noise + rate * (error**2 + LEAST_NOISE - state.noise)
        state = state._replace(coefficients=learnt[0], trace=learnt[1], noise=noise)
        if self.grow or self.prune:
            record = (at.share, error / jnp.sqrt(noise), (own - error) ** 2, 1 - rate)
            evidence = growth.observe(self.growing, state.evidence, offset, pulled, *record)
            state = state._replace(evidence=evidence)
        if self.reshape:
            descent = own_error.descent(at.share, error, own, noise)
            power, step = own_error.normalize(descent, state.power, at.share, 1 / self.memory)
            (centers, metric, scale), move = state.fields, own_error.displacement(self.fields, offset, step)
            metric = own_error.reshape(self.fields, metric, pulled, at.distance, step)
            coefficients = own_error.recenter(state.coefficients, move * scale[:, None])
            fields = Fields(centers + move, metric, scale)
            state = state._replace(fields=fields, coefficients=coefficients, power=power)
        return self._revised(state, lesson.code, at.distance) if self.grow or self.prune else state

    def clear(self, state: AdaptiveState) -> AdaptiveState:
        return state._replace(trace=jnp.zeros_like(state.trace))

    def _revised(self, state: AdaptiveState, observation: Array, distance: Array) -> AdaptiveState:
        centers, metric, scale = state.fields

        def adjust(unit: growth.Population, move: Array, _: Array) -> growth.Population:
            """The new unit continues its parent's linear models, so the values hardly jump."""
            coefficients, trace, *rest = unit.others
            coefficients = own_error.recenter(coefficients, move * scale[:, None])
            return unit._replace(others=(coefficients, jnp.zeros_like(trace), *rest))

        others = state.coefficients, state.trace, state.noise, state.power
        population = growth.Population(centers, metric, state.active, state.evidence, others)
        allowed = {"prune": self.prune, "split": self.grow, "add": self.grow}
        new, _ = growth.revise(
            self.growing, population, observation, distance, state.noise, adjust, **allowed
        )
        coefficients, trace, noise, power = new.others
        fields = Fields(new.centers, new.metric, scale)
        return AdaptiveState(fields, coefficients, trace, new.active, noise, power, new.evidence)
