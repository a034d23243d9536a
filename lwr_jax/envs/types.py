"""What passes between a task and an agent."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.errors import UsageError


class Box(NamedTuple):
    """The range of each component of a vector. An end may be infinite."""

    low: tuple[float, ...]
    high: tuple[float, ...]

    @property
    def bounded(self) -> bool:
        """Whether every end is finite."""
        return all(map(math.isfinite, (*self.low, *self.high)))

    def bounds(self, needed_by: str) -> tuple[Array, Array]:
        """The ends as arrays [component], for laying out a grid. A range of no width is widened to 1.

        Raises a `UsageError` that names `needed_by` if an end is infinite.
        """
        for index, (low, high) in enumerate(zip(*self, strict=True)):
            if not math.isfinite(high - low):
                raise UsageError(
                    f"{needed_by} needs finite bounds, and component {index} of the Box runs from {low:g} to "
                    f"{high:g}; give the range that is really visited"
                )
        ends = [
            (low - 0.5, high + 0.5) if low == high else (low, high) for low, high in zip(*self, strict=True)
        ]
        lows, highs = zip(*ends, strict=True)
        return jnp.array(lows, float), jnp.array(highs, float)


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
