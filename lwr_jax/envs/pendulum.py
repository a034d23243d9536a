"""Swinging a pendulum up, with the dynamics of Gymnasium's Pendulum-v1."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.views import View

MAX_SPIN, MAX_TORQUE, TIME_STEP, UPRIGHT = 8.0, 2.0, 0.05, 0.25


def wrap_angle(angle: Array) -> Array:
    """The same direction within [−π, π]."""
    return angle - 2 * jnp.pi * jnp.round(angle / (2 * jnp.pi))


class PendulumState(NamedTuple):
    """The rod and the clock."""

    angle: Array  # [] from upright
    spin: Array  # []
    steps: Array  # [] taken in this episode

    @property
    def observation(self) -> Array:
        """[3] cos θ, sin θ and θ′."""
        return jnp.stack([jnp.cos(self.angle), jnp.sin(self.angle), self.spin])


class Pendulum(Environment, tag="pendulum"):
    """Observation (cos θ, sin θ, θ′); the action is a torque. Success: ending within 0.25 rad of upright."""

    gravity: float = setting(10.0, "acceleration of gravity", low=0)
    mass: float = setting(1.0, "mass of the rod", positive=True)
    length: float = setting(1.0, "length of the rod", positive=True)

    confined: ClassVar[bool] = True

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box((-1.0, -1.0, -MAX_SPIN), (1.0, 1.0, MAX_SPIN)), Box((-MAX_TORQUE,), (MAX_TORQUE,)))

    def report_view(self) -> View | None:
        return View((0, 1), ("angle from upright (rad)", "angular speed (rad/s)"), ("torque",), angles=1)

    def reset(self, key: Array) -> tuple[PendulumState, Array]:
        angle, spin = jax.random.uniform(key, (2,), minval=-1, maxval=1)
        state = PendulumState(jnp.pi * angle, spin, jnp.int32(0))
        return state, state.observation

    def step(self, state: PendulumState, action: Array, key: Array) -> tuple[PendulumState, Outcome]:
        torque = jnp.clip(action[0], -MAX_TORQUE, MAX_TORQUE)
        cost = wrap_angle(state.angle) ** 2 + 0.1 * state.spin**2 + 0.001 * torque**2
        falling = 1.5 * self.gravity / self.length * jnp.sin(state.angle)
        spin = state.spin + (falling + 3 / (self.mass * self.length**2) * torque) * TIME_STEP
        spin = jnp.clip(spin, -MAX_SPIN, MAX_SPIN)
        state = PendulumState(wrap_angle(state.angle + spin * TIME_STEP), spin, state.steps + 1)
        upright, truncated = jnp.abs(state.angle) < UPRIGHT, self.out_of_time(state.steps)
        return state, Outcome(state.observation, -cost, jnp.array(False), truncated, upright)
