"""What a task must provide to run in `sweep`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.config import Config, setting


class Box(NamedTuple):
    """A vector's range. For observations it is where agents place their units, so it must be finite."""

    low: tuple[float, ...]
    high: tuple[float, ...]


class Spaces(NamedTuple):
    """All that an agent is told about its task."""

    observations: Box
    actions: int | Box  # the number of discrete actions, or the range of continuous ones


class Outcome(NamedTuple):
    """The result of one step. `observation` is the true next one, also when the episode ends."""

    observation: Array  # [observation]
    reward: Array  # []
    terminated: Array  # [] the task ended: nothing follows, so do not bootstrap
    truncated: Array  # [] the step limit was reached: bootstrap
    success: Array  # [] read on an episode's last step: it ended as the task intends


class Environment(Config):
    """A task as pure functions of one copy's state. It never resets itself: the training loop does."""

    max_steps: int = setting(200, "step limit of an episode", low=1, high=10**9)

    @property
    def spaces(self) -> Spaces:
        """May depend on static settings only, since float settings are traced."""
        raise NotImplementedError

    def reset(self, key: Array) -> tuple[Any, Array]:
        """A start state and its observation."""
        raise NotImplementedError

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Outcome]:
        """The next state and what the agent sees of it. `key` is fresh on every step."""
        raise NotImplementedError

    def out_of_time(self, steps: Array) -> Array:
        return jnp.asarray(steps >= self.max_steps)
