"""Mountain Car (Moore 1991), with the dynamics of Gymnasium's MountainCar-v0."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.elementwise import computed_once
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.views import View

LEFT_WALL, RIGHT_WALL, MAX_SPEED = -1.2, 0.6, 0.07
BOUNDS = Box((LEFT_WALL, -MAX_SPEED), (RIGHT_WALL, MAX_SPEED))


class CarState(NamedTuple):
    """The car and the clock."""

    position: Array  # []
    velocity: Array  # []
    steps: Array  # [] taken in this episode

    @property
    def observation(self) -> Array:
        """[2] position and velocity."""
        return jnp.stack([self.position, self.velocity])


def start(key: Array) -> CarState:
    """At rest, at a random place in the valley."""
    position = jax.random.uniform(key, minval=-0.6, maxval=-0.4)
    return CarState(position, jnp.zeros_like(position), jnp.int32(0))


def drive(state: CarState, push: Array, gravity: float) -> CarState:
    """The car one step later, under the engine's acceleration `push` []."""
    velocity = state.velocity + (push - gravity * computed_once(jnp.cos(3 * state.position)))
    velocity = jnp.clip(velocity, -MAX_SPEED, MAX_SPEED)
    position = jnp.clip(state.position + velocity, LEFT_WALL, RIGHT_WALL)
    velocity = jnp.where((position <= LEFT_WALL) & (velocity < 0), 0, velocity)
    return CarState(position, velocity, state.steps + 1)


class MountainCar(Environment, tag="mountain-car"):
    """Observation (position, velocity); actions 0 (left), 1 (coast), 2 (right); reward −1 a step."""

    force: float = setting(0.001, "acceleration of the engine", low=0)
    gravity: float = setting(0.0025, "pull of the slope", low=0)
    goal: float = setting(0.5, "position that ends the episode", low=LEFT_WALL, high=RIGHT_WALL)

    confined: ClassVar[bool] = True

    @property
    def spaces(self) -> Spaces:
        return Spaces(BOUNDS, 3)

    def report_view(self) -> View | None:
        return View((0, 1), ("position", "velocity"), ("left", "coast", "right"))

    def reset(self, key: Array) -> tuple[CarState, Array]:
        state = start(key)
        return state, state.observation

    def step(self, state: CarState, action: Array, key: Array) -> tuple[CarState, Outcome]:
        direction = jnp.asarray(action - 1, state.position.dtype)
        state = drive(state, direction * self.force, self.gravity)
        arrived = (state.position >= self.goal) & (state.velocity >= 0)
        reward = -jnp.ones_like(state.position)
        return state, Outcome(state.observation, reward, arrived, self.out_of_time(state.steps), arrived)
