"""Planning with discrete actions."""

from typing import final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.planning.base import PlanningAgent, PlanningState
from lwr_jax.agents.sarsa import epsilon_greedy
from lwr_jax.envs.base import Spaces
from lwr_jax.errors import UsageError


@final
class Planner(PlanningAgent, tag="planner"):
    """Learns local linear models of its task, plans on them, and takes the best planned action."""

    def init(self, key: Array, spaces: Spaces) -> PlanningState:
        count = spaces.actions
        if not isinstance(count, int):
            raise UsageError("Planner needs discrete actions, and this task's are continuous")
        # A cosine basis is orthogonal to the constant, and gives each action an effect of its own.
        codes = jnp.cos(jnp.pi / count * jnp.outer(jnp.arange(count) + 0.5, jnp.arange(1, count)))
        return self.untrained(spaces.observations, codes)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        return jax.random.uniform(key, (steps,))

    def choose(self, state: PlanningState, point: Array, chance: Array, noise: Array) -> tuple[Array, Array]:
        action = epsilon_greedy(self.action_values(state, point), chance, noise)  # type: ignore[arg-type]
        return action, state.choices[action]

    def greedy(self, state: PlanningState, observation: Array) -> Array:
        return self.action_values(state, self.locate(state, observation)).argmax().astype(jnp.int32)
