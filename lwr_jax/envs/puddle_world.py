"""Puddle World (Boyan and Moore 1995, as in Sutton 1996)."""

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.views import View

HEADINGS = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0))
STRIDE, GOAL, START = 0.05, 1.9, Box((0.1, 0.3), (0.3, 0.5))
# Each puddle is all that lies within `RADIUS` of a level or upright segment, given by its two ends.
PUDDLES, RADIUS = (((0.1, 0.75), (0.45, 0.75)), ((0.45, 0.4), (0.45, 0.8))), 0.1


class PuddleWorld(Environment, tag="puddle-world"):
    """Walk across the unit square to the corner where x + y ≥ 1.9, around two puddles.

    Actions 0 to 3 step right, left, up and down. A step costs 1, and more by its depth into each puddle.
    """

    noise: float = setting(0.01, "standard deviation of a step along each axis", low=0)
    puddle_cost: float = setting(400.0, "cost for each unit of depth into a puddle", low=0)

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box((0.0, 0.0), (1.0, 1.0)), len(HEADINGS))

    def reset(self, key: Array) -> tuple[Array, Array]:
        position = jax.random.uniform(key, (2,), minval=jnp.array(START.low), maxval=jnp.array(START.high))
        return position, position

    def step(self, position: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        move = STRIDE * jnp.array(HEADINGS)[action] + self.noise * jax.random.normal(key, (2,))
        position = jnp.clip(position + move, 0, 1)
        ends = jnp.array(PUDDLES)
        offset = position[None] - jnp.clip(position[None], ends[:, 0], ends[:, 1])
        depth = jnp.maximum(RADIUS - jnp.sqrt((offset**2).sum(1)), 0).sum()
        arrived = position.sum() >= GOAL
        return position, Outcome(position, -1 - self.puddle_cost * depth, arrived, jnp.array(False), arrived)

    def report_view(self) -> View | None:
        return View((0, 1), ("x", "y"), ("right", "left", "up", "down"))
