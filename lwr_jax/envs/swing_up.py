"""Swinging up and balancing a pole that starts hanging from its cart."""

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Outcome, Spaces
from lwr_jax.envs.cartpole import TIME_STEP, TRACK_END, PoleOnCart
from lwr_jax.envs.views import View

SUBSTEPS, START_SPREAD, UPRIGHT_COSINE = 2, 0.05, 0.95
REACH = (1.0, 1.0, 2.5, 6.0, 12.0)


class CartPoleSwingUp(PoleOnCart, tag="cartpole-swing-up"):
    """Observation (cos θ, sin θ, x, x′, θ′); the action is a share of `force`, within ±1.

    A step of 0.04 s pays (1 + cos θ) / 2, and the episode ends if the cart leaves the track. Success is
    ending upright. The state is (θ, x, x′, θ′).
    """

    max_steps: int = setting(250, "step limit of an episode", low=1, high=10**9)

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box(tuple(-reach for reach in REACH), REACH), Box((-1.0,), (1.0,)))

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.array([jnp.pi, 0, 0, 0]) + START_SPREAD * jax.random.normal(key, (4,))
        return state, _observe(state)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        angle, position, speed, spin = state
        for _ in range(SUBSTEPS):
            acceleration, turning = self.accelerations(angle, spin, jnp.clip(action[0], -1, 1))
            speed, spin = speed + TIME_STEP * acceleration, spin + TIME_STEP * turning
            position, angle = position + TIME_STEP * speed, angle + TIME_STEP * spin
        state, height, off_track = (
            jnp.stack([angle, position, speed, spin]),
            jnp.cos(angle),
            abs(position) > TRACK_END,
        )
        success = (height > UPRIGHT_COSINE) & ~off_track
        return state, Outcome(_observe(state), (1 + height) / 2, off_track, jnp.array(False), success)

    def report_view(self) -> View | None:
        return View((0, 3), ("angle from upright (rad)", "angular speed (rad/s)"), ("push",), angles=1)


def _observe(state: Array) -> Array:
    return jnp.concatenate([jnp.cos(state[:1]), jnp.sin(state[:1]), state[1:]])
