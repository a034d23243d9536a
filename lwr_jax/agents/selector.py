"""An agent whose way of learning is itself a setting."""

from typing import Any

from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Outcome, Spaces


class Selector(Agent):
    """Passes everything to `method`. A subclass redeclares that field with the agents to choose from."""

    method: Agent

    def init(self, key: Array, spaces: Spaces) -> Any:
        return self.method.init(key, spaces)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Any:
        return self.method.noise(key, spaces, steps)

    def begin(self, state: Any, observation: Array, noise: Any) -> tuple[Any, Array]:
        return self.method.begin(state, observation, noise)

    def step(self, state: Any, outcome: Outcome, noise: Any) -> tuple[Any, Array]:
        return self.method.step(state, outcome, noise)

    def finish(self, state: Any) -> Any:
        return self.method.finish(state)

    def plan_due(self, state: Any) -> Array | bool:
        return self.method.plan_due(state)

    def plan(self, state: Any) -> Any:
        return self.method.plan(state)

    def greedy(self, state: Any, observation: Array) -> Array:
        return self.method.greedy(state, observation)
