"""The acrobot (Sutton 1996), with the dynamics of Gymnasium's Acrobot-v1."""

import math
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.pendulum import wrap_angle
from lwr_jax.envs.views import View

MAX_SPINS, TIME_STEP = (4 * math.pi, 9 * math.pi), 0.2
# The classical Runge-Kutta stages: how far ahead each looks, and its weight.
STAGES = ((0.0, 0.5, 0.5, 1.0), (1 / 6, 1 / 3, 1 / 3, 1 / 6))


class AcrobotState(NamedTuple):
    """The joints and the clock."""

    joints: Array  # [4] both angles, then both angular speeds
    steps: Array  # [] taken in this episode

    @property
    def observation(self) -> Array:
        """[6] the cosine and sine of each angle, then both angular speeds."""
        upper, lower, *spins = self.joints
        return jnp.stack([jnp.cos(upper), jnp.sin(upper), jnp.cos(lower), jnp.sin(lower), *spins])


class Acrobot(Environment, tag="acrobot"):
    """Two links of unit mass, length and inertia, driven at the elbow by actions 0 (−), 1 (none), 2 (+).

    The reward is −1 a step, and 0 on the step that lifts the tip one link above the pivot.
    """

    max_steps: int = setting(500, "step limit of an episode", low=1, high=10**9)
    torque: float = setting(1.0, "strength of the motor", low=0)
    gravity: float = setting(9.8, "acceleration of gravity", low=0)

    confined: ClassVar[bool] = True

    @property
    def spaces(self) -> Spaces:
        high = (1.0, 1.0, 1.0, 1.0, *MAX_SPINS)
        return Spaces(Box(tuple(-bound for bound in high), high), 3)

    def report_view(self) -> View | None:
        return View((1, 3), ("elbow angle (rad)", "elbow speed (rad/s)"), ("−1", "0", "+1"), angles=2)

    def reset(self, key: Array) -> tuple[AcrobotState, Array]:
        state = AcrobotState(jax.random.uniform(key, (4,), minval=-0.1, maxval=0.1), jnp.int32(0))
        return state, state.observation

    def step(self, state: AcrobotState, action: Array, key: Array) -> tuple[AcrobotState, Outcome]:
        torque = jnp.asarray(action - 1, state.joints.dtype) * self.torque

        def stage(carry: tuple[Array, Array], tableau: Array) -> tuple[tuple[Array, Array], None]:
            (total, rates), (ahead, weight) = carry, TIME_STEP * tableau
            rates = self._rates(state.joints + ahead * rates, torque)
            return (total + weight * rates, rates), None

        start = (state.joints, jnp.zeros_like(state.joints))
        (joints, _), _ = lax.scan(stage, start, jnp.array(STAGES, state.joints.dtype).T)
        limit = jnp.array(MAX_SPINS, joints.dtype)
        joints = jnp.concatenate([wrap_angle(joints[:2]), jnp.clip(joints[2:], -limit, limit)])
        state = AcrobotState(joints, state.steps + 1)
        lifted = -jnp.cos(joints[0]) - jnp.cos(joints[0] + joints[1]) > 1
        reward = lifted.astype(joints.dtype) - 1
        return state, Outcome(state.observation, reward, lifted, self.out_of_time(state.steps), lifted)

    def _rates(self, joints: Array, torque: Array) -> Array:
        upper, lower, upper_spin, lower_spin = joints
        cos, sin = jnp.cos(lower), jnp.sin(lower)
        inertia, coupling = 3.5 + cos, 1.25 + 0.5 * cos
        lower_load = 0.5 * self.gravity * jnp.sin(upper + lower)
        coriolis = sin * lower_spin * (0.5 * lower_spin + upper_spin)
        upper_load = 1.5 * self.gravity * jnp.sin(upper) + lower_load - coriolis
        drive = torque + coupling / inertia * upper_load - 0.5 * upper_spin**2 * sin - lower_load
        lower_rate = drive / (1.25 - coupling**2 / inertia)
        upper_rate = -(coupling * lower_rate + upper_load) / inertia
        return jnp.stack([upper_spin, lower_spin, upper_rate, lower_rate])
