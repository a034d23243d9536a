"""Mountain Car with a throttle, with the dynamics of Gymnasium's MountainCarContinuous-v0."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.mountain_car import BOUNDS, LEFT_WALL, RIGHT_WALL, CarState, drive, start
from lwr_jax.envs.views import View


class MountainCarContinuous(Environment, tag="mountain-car-continuous"):
    """Observation (position, velocity); the action u lies in [−1, 1]; reward −0.1 u², and 100 on arrival."""

    max_steps: int = setting(999, "step limit of an episode", low=1, high=10**9)
    force: float = setting(0.0015, "acceleration of the engine at full throttle", low=0)
    gravity: float = setting(0.0025, "pull of the slope", low=0)
    goal: float = setting(0.45, "position that ends the episode", low=LEFT_WALL, high=RIGHT_WALL)

    confined: ClassVar[bool] = True

    @property
    def spaces(self) -> Spaces:
        return Spaces(BOUNDS, Box((-1.0,), (1.0,)))

    def report_view(self) -> View | None:
        return View((0, 1), ("position", "velocity"), ("throttle",))

    def reset(self, key: Array) -> tuple[CarState, Array]:
        state = start(key)
        return state, state.observation

    def step(self, state: CarState, action: Array, key: Array) -> tuple[CarState, Outcome]:
        state = drive(state, jnp.clip(action[0], -1, 1) * self.force, self.gravity)
        arrived = (state.position >= self.goal) & (state.velocity >= 0)
        reward = jnp.where(arrived, 100, 0) - 0.1 * action[0] ** 2
        return state, Outcome(state.observation, reward, arrived, self.out_of_time(state.steps), arrived)
