"""What an agent must provide to run in `sweep`."""

from typing import Any

import jax
from jax import Array

from lwr_jax.config import Config
from lwr_jax.envs.base import Outcome, Spaces


class Agent(Config):
    """A learner as pure functions of one seed's state. It sees observations and rewards only.

    An episode is `begin`, then `step` after every action, then `finish`, then `plan` if `plan_due`. The state
    is any pytree of arrays whose shapes never change. A seed whose state holds NaN or infinity has diverged.
    """

    def init(self, key: Array, spaces: Spaces) -> Any:
        """The untrained state. Raises `UsageError` for spaces that the agent cannot handle."""
        raise NotImplementedError

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Any:
        """The random input of `steps` calls to `begin` or `step`, along a leading axis.

        By default each call gets a key. Drawing the numbers here, many at once, is much faster.
        """
        return jax.random.split(key, steps)

    def begin(self, state: Any, observation: Array, noise: Any) -> tuple[Any, Array]:
        """Start an episode and choose its first action."""
        raise NotImplementedError

    def step(self, state: Any, outcome: Outcome, noise: Any) -> tuple[Any, Array]:
        """Learn from the last action's outcome and choose the next, which is unused if the episode ended."""
        raise NotImplementedError

    def finish(self, state: Any) -> Any:
        """Light work once an episode has ended, such as advancing a schedule."""
        return state

    def plan_due(self, state: Any) -> Array | bool:
        """Whether `plan` must run before the next episode."""
        return False

    def plan(self, state: Any) -> Any:
        """Heavy work between episodes. It is apart from `finish` so that a batch can do it seldom."""
        return state

    def greedy(self, state: Any, observation: Array) -> Array:
        """The frozen policy: no exploration and no learning."""
        raise NotImplementedError
