"""Discrete and continuous actions behind one interface. Inside an agent, an action is a vector of floats."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.envs.base import Box


class Actions(NamedTuple):
    """A task's actions. A discrete one is held as its index, and a continuous one scaled to [−1, 1]."""

    low: Array  # [action] empty if the actions are discrete
    high: Array  # [action]
    codes: Array  # [choice, code] how a model sees each discrete action; empty if they are continuous

    @property
    def discrete(self) -> bool:
        """Whether they are discrete."""
        return not self.low.size

    @property
    def size(self) -> int:
        """The length of an action."""
        return max(len(self.low), 1)

    @property
    def code_size(self) -> int:
        """The length of an action's code."""
        return len(self.low) + self.codes.shape[1]

    def for_task(self, action: Array) -> Array:
        """`action` [action] as the task takes it."""
        if self.discrete:
            return action[0].astype(jnp.int32)
        return self.low + (action + 1) / 2 * (self.high - self.low)

    def random(self, uniform: Array) -> Array:
        """A random action [action] from draws `uniform` [action] in [0, 1)."""
        if self.discrete:
            return jnp.minimum(jnp.floor(uniform * len(self.codes)), len(self.codes) - 1)
        # Half of the draws land on a bound, since full effort is what carries a system far.
        return jnp.clip(4 * uniform - 2, -1, 1)

    def encode(self, actions: Array) -> Array:
        """`actions` [action, sample] as a model's extra inputs [code, sample]."""
        return self.codes.T[:, actions[0].astype(jnp.int32)] if self.discrete else actions


def describe(actions: int | Box) -> Actions:
    """The `Actions` of a task's `spaces.actions`."""
    if isinstance(actions, Box):
        return Actions(*actions.bounds("a planner's range of actions"), jnp.zeros((0, 0)))
    # A cosine basis is orthogonal to the constant, and gives each action an effect of its own.
    codes = np.cos(np.pi / actions * np.outer(np.arange(actions) + 0.5, np.arange(1, actions)))
    return Actions(jnp.zeros(0), jnp.zeros(0), jnp.array(codes, float))
