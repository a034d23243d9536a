"""Sarsa on a task with continuous actions."""

import math
from typing import Any, NamedTuple, final

import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.agents.features import Features, Unchanged
from lwr_jax.agents.sarsa import Sarsa
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Outcome, Spaces
from lwr_jax.errors import UsageError

MOST_ACTIONS = 1024


class DiscretisedState(NamedTuple):
    sarsa: Any
    actions: Array  # [choice, action] what each discrete action stands for


@final
class DiscretisedSarsa(Agent, tag="discretised-sarsa"):
    """Sarsa for continuous actions: it chooses among the points of a grid over their box."""

    sarsa: Sarsa = setting(Sarsa(), "the learner")
    levels: tuple[float, ...] = setting(
        (3.0,), "values of each action, or one number for all", low=2, high=64
    )
    features: Features = setting(Unchanged(), "what the learner sees", choices={"observation": Unchanged()})

    def _sides(self, spaces: Spaces) -> list[int]:
        if not isinstance(spaces.actions, Box):
            raise UsageError("DiscretisedSarsa needs continuous actions, and this task's are discrete")
        size = len(spaces.actions.low)
        if len(self.levels) not in (1, size) or any(level % 1 for level in self.levels):
            raise UsageError(f"levels must be 1 or {size} whole numbers; got {self.levels}")
        sides = [int(level) for level in self.levels] * (size // len(self.levels))
        if math.prod(sides) > MOST_ACTIONS:
            raise UsageError(
                f"levels make {math.prod(sides):,} actions; at most {MOST_ACTIONS:,} are allowed"
            )
        return sides

    def _inner_spaces(self, spaces: Spaces) -> Spaces:
        return Spaces(self.features.bounds(spaces.observations), math.prod(self._sides(spaces)))

    def init(self, key: Array, spaces: Spaces) -> DiscretisedState:
        if self.features.init(spaces.observations) is not None:
            raise UsageError("DiscretisedSarsa needs fixed features, and these are learnt")
        sides = self._sides(spaces)
        assert isinstance(spaces.actions, Box)
        low, high = spaces.actions.bounds("a grid of actions")
        fractions = np.indices(sides).reshape(len(sides), -1).T / (np.array(sides) - 1)
        actions = low[None] + jnp.array(fractions, low.dtype) * (high - low)[None]
        return DiscretisedState(self.sarsa.init(key, self._inner_spaces(spaces)), actions)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        return self.sarsa.noise(key, self._inner_spaces(spaces), steps)

    def begin(
        self, state: DiscretisedState, observation: Array, noise: Array
    ) -> tuple[DiscretisedState, Array]:
        sarsa, choice = self.sarsa.begin(state.sarsa, self.features.read(None, observation), noise)
        return state._replace(sarsa=sarsa), state.actions[choice]

    def step(self, state: DiscretisedState, outcome: Outcome, noise: Array) -> tuple[DiscretisedState, Array]:
        seen = outcome._replace(observation=self.features.read(None, outcome.observation))
        sarsa, choice = self.sarsa.step(state.sarsa, seen, noise)
        return state._replace(sarsa=sarsa), state.actions[choice]

    def greedy(self, state: DiscretisedState, observation: Array) -> Array:
        return state.actions[self.sarsa.greedy(state.sarsa, self.features.read(None, observation))]

    def state_value(self, state: DiscretisedState, observation: Array) -> Array:
        return self.sarsa.state_value(state.sarsa, self.features.read(None, observation))
