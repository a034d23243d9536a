"""The protocol that lets any value function serve Sarsa, or an actor as its critic."""

from typing import Any, NamedTuple

from jax import Array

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

    def init(self, key: Array, observations: Box, outputs: int) -> Any:
        raise NotImplementedError

    def encode(self, state: Any, observation: Array) -> Any:
        raise NotImplementedError

    def values(self, state: Any, code: Any) -> Array:
        """[output]"""
        raise NotImplementedError

    def learn(self, state: Any, lesson: Lesson) -> Any:
        raise NotImplementedError

    def clear(self, state: Any) -> Any:
        """Drop eligibility traces, as an episode begins."""
        return state
