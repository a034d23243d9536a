"""The protocol that lets any value function serve Sarsa, or an actor as its critic."""

import abc
from typing import Any, NamedTuple

from jax import Array

from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import Config, setting
from lwr_jax.envs.base import Box


class Lesson(NamedTuple):
    """One temporal-difference target."""

    code: Any  # `encode` of the observation acted on
    output: Array  # [] which output to correct: the action taken, or 0 for a critic
    expected: Array  # [] that output's value when the action was chosen
    target: Array  # [] r + γ × the next value
    discount: Array | float  # [] γ, which also decays traces


class ValueFunction(Config):
    """Maps an observation to `outputs` values. An observation is encoded once, then read and learnt from."""

    alpha: float = setting(0.1, "step size α", low=0)
    initial_value: float = setting(0.0, "value of everything before learning")

    @abc.abstractmethod
    def init(self, key: Array, observations: Box, outputs: int) -> Any:
        """The untrained state, for `outputs` values of an observation within the box `observations`."""

    @abc.abstractmethod
    def encode(self, state: Any, observation: Array) -> Any:
        """The features of `observation` [observation], as any pytree of arrays."""

    @abc.abstractmethod
    def values(self, state: Any, code: Any) -> Array:
        """The values [output] of the observation that `encode` turned into `code`."""

    @abc.abstractmethod
    def learn(self, state: Any, lesson: Lesson) -> Any:
        """The state after one temporal-difference update."""

    def clear(self, state: Any) -> Any:
        """The state without its eligibility traces, as an episode begins."""
        return state

    def receptive_fields(self, state: Any) -> ReceptiveFields | None:
        """Optional, for pictures: where the local models are, and how wide."""
        return None
