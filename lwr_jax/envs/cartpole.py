"""The cart and pole (Barto, Sutton and Anderson 1983), with the dynamics of Gymnasium's CartPole-v1."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.views import View

TRACK_END, FALLEN_ANGLE, TIME_STEP = 2.4, math.radians(12), 0.02
# Gymnasium leaves the speeds unbounded. This is a little more than an episode covers before it ends.
REACH = (2.6, 3.0, 0.25, 3.0)


class CartPoleState(NamedTuple):
    """The cart, the pole and the clock."""

    observation: Array  # [4] position, speed, angle, angular speed
    steps: Array  # [] taken in this episode


class PoleOnCart(Environment):
    """The mechanics that the cart-pole tasks share."""

    force: float = setting(10.0, "push on the cart", low=0)
    gravity: float = setting(9.8, "acceleration of gravity", low=0)
    cart_mass: float = setting(1.0, "mass of the cart", positive=True)
    pole_mass: float = setting(0.1, "mass of the pole", positive=True)
    half_length: float = setting(0.5, "half the pole's length", positive=True)

    def accelerations(self, angle: Array, spin: Array, effort: Array) -> tuple[Array, Array]:
        """Of the cart and of the pole's `angle` from upright, under the share `effort` of `force`. All []."""
        cos, sin = jnp.cos(angle), jnp.sin(angle)
        mass, moment = self.cart_mass + self.pole_mass, self.pole_mass * self.half_length
        push = (effort * self.force + moment * spin**2 * sin) / mass
        inertia = self.half_length * (4 / 3 - self.pole_mass * cos**2 / mass)
        turning = (self.gravity * sin - cos * push) / inertia
        return push - moment * turning * cos / mass, turning


class CartPole(PoleOnCart, tag="cartpole"):
    """Actions 0 (push left) and 1 (push right); reward 1 a step. Success is lasting until the step limit."""

    max_steps: int = setting(500, "step limit of an episode", low=1, high=10**9)

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box(tuple(-reach for reach in REACH), REACH), 2)

    def report_view(self) -> View | None:
        return View((2, 3), ("pole angle (rad)", "angular speed (rad/s)"), ("left", "right"))

    def reset(self, key: Array) -> tuple[CartPoleState, Array]:
        observation = jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)
        return CartPoleState(observation, jnp.int32(0)), observation

    def step(self, state: CartPoleState, action: Array, key: Array) -> tuple[CartPoleState, Outcome]:
        _, speed, angle, spin = state.observation
        acceleration, turning = self.accelerations(
            angle, spin, jnp.where(action == 1, 1, -1).astype(spin.dtype)
        )
        rates = jnp.stack([speed, acceleration, spin, turning])
        observation, steps = state.observation + TIME_STEP * rates, state.steps + 1
        failed = (jnp.abs(observation[0]) > TRACK_END) | (jnp.abs(observation[2]) > FALLEN_ANGLE)
        outcome = Outcome(observation, jnp.ones_like(speed), failed, self.out_of_time(steps), ~failed)
        return CartPoleState(observation, steps), outcome
