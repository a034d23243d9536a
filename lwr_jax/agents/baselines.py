"""Policies that learn nothing, so that the one training loop also evaluates."""

from typing import Any, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.types import Box, Outcome, Spaces


@final
class Frozen(Agent, tag="frozen"):
    """Another agent's greedy policy."""

    trained: Agent

    def init(self, key: Array, spaces: Spaces) -> Any:
        return self.trained.init(key, spaces)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> None:
        return None

    def begin(self, state: Any, observation: Array, noise: None) -> tuple[Any, Array]:
        return state, self.greedy(state, observation)

    def step(self, state: Any, outcome: Outcome, noise: None) -> tuple[Any, Array]:
        return state, self.greedy(state, outcome.observation)

    def greedy(self, state: Any, observation: Array) -> Array:
        return self.trained.greedy(state, observation)


@final
class RandomActions(Agent, tag="random-actions"):
    """Uniformly random actions while it trains. An unbounded action is drawn from a range of 2."""

    def init(self, key: Array, spaces: Spaces) -> Array:
        return self.noise(key, spaces, 1)[0]

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        if not isinstance(spaces.actions, Box):
            return jax.random.randint(key, (steps,), 0, spaces.actions, jnp.int32)
        low, high = (jnp.array([end], float) for end in spaces.actions)
        low = jnp.where(jnp.isfinite(low), low, jnp.where(jnp.isfinite(high), high - 2, -1))
        high = jnp.where(jnp.isfinite(high), high, low + 2)
        return low + (high - low) * jax.random.uniform(key, (steps, low.size))

    def begin(self, state: Array, observation: Array, noise: Array) -> tuple[Array, Array]:
        return state, noise

    def step(self, state: Array, outcome: Outcome, noise: Array) -> tuple[Array, Array]:
        return state, noise

    def greedy(self, state: Array, observation: Array) -> Array:
        return state
