"""Backing a car into a garage: the task of Ikeya and Osana, who give no dimensions or reward."""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs import parking_geometry as geometry
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.views import Scene, View
from lwr_jax.errors import UsageError

DISTANCES, FARTHEST = 16, 34.0
SPACES = Spaces(
    Box((0.0,) * DISTANCES + (-1.0, -1.0), (FARTHEST,) * DISTANCES + (1.0, 1.0)),
    Box((-1.0, -1.0), (1.0, 1.0)),
)
PARKED_Y, STEP_COST = 3.75, 0.05
GARAGE_RANGE = geometry.LOT_HALF_WIDTH - geometry.GARAGE_HALF_WIDTH

_car_corners = jax.jit(geometry.car_corners)


class ParkingState(NamedTuple):
    pose: Array  # [3] x, y and heading in radians
    steps: Array  # [] taken in this episode


class Parking(Environment, tag="parking"):
    """Observation: 16 corner distances, then the last action. Action: (motion, steering), each within ±1."""

    max_steps: int = setting(80, "step limit of an episode", low=1, high=10**9)
    garage_x: float = setting(0.0, "x of the garage's centre line", low=-GARAGE_RANGE, high=GARAGE_RANGE)
    start_x: float = setting(0.0, "centre of the starts' x")
    start_y: float = setting(-8.5, "centre of the starts' y")
    start_heading: float = setting(-90.0, "centre of the starts' heading, in degrees", low=-360, high=360)
    spread_x: float = setting(4.0, "starts are uniform within ± this of start_x", low=0)
    spread_y: float = setting(1.5, "likewise for y", low=0)
    spread_heading: float = setting(30.0, "likewise for the heading", low=0, high=180)
    heading_weight: float = setting(0.0, "weight in Φ of the heading error, in radians", low=0)
    shaping: float = setting(1.0, "factor on the fall of Φ in the reward", low=0)
    collision_cost: float = setting(0.0, "taken from the reward on a collision", low=0)

    def check(self) -> None:
        if abs(self.start_x) + self.spread_x > geometry.LOT_HALF_WIDTH:
            raise UsageError(f"start_x ± spread_x must be in the lot, within ±{geometry.LOT_HALF_WIDTH:g}")
        if not self.spread_y - geometry.LOT_DEPTH <= self.start_y <= -self.spread_y:
            raise UsageError(f"start_y ± spread_y must be in the lot, from −{geometry.LOT_DEPTH:g} to 0")

    confined: ClassVar[bool] = True

    @property
    def spaces(self) -> Spaces:
        return SPACES

    def report_view(self) -> View | None:
        return None

    def report_scene(self, states: ParkingState) -> Scene:
        side, depth = geometry.LOT_HALF_WIDTH, geometry.LOT_DEPTH
        garage = np.stack(geometry.garage_corners(self.garage_x), -1)[[0, 3, 2, 1]]
        floor = np.array([(-side, 0), (-side, -depth), (side, -depth), (side, 0), *garage])
        corners = np.array([_car_corners(pose) for pose in states.pose])
        left, right, rear_right, rear_left = corners.transpose(2, 0, 1)
        # A triangle in the car points forward.
        nose, back = (left + right) / 2, (rear_left - left) / 4
        cars = np.stack([nose, right, rear_right, rear_left, left, nose, left + back, right + back], 1)
        return Scene("parking", floor, cars, np.asarray(states.pose)[:, :2], "parked")

    def reset(self, key: Array) -> tuple[ParkingState, Array]:
        center = jnp.array([self.start_x, self.start_y, jnp.radians(self.start_heading)])
        spread = jnp.array([self.spread_x, self.spread_y, jnp.radians(self.spread_heading)])
        return self.start_at(center + spread * jax.random.uniform(key, (3,), minval=-1, maxval=1))

    def start_at(self, pose: Array) -> tuple[ParkingState, Array]:
        """Like `reset`, from a chosen pose."""
        return ParkingState(pose, jnp.int32(0)), self._observe(pose, jnp.zeros(2, pose.dtype))

    def step(self, state: ParkingState, action: Array, key: Array) -> tuple[ParkingState, Outcome]:
        taken = as_taken(jnp.asarray(action, state.pose.dtype))
        pose, steps = geometry.drive(state.pose, *taken), state.steps + 1
        collided, parked = geometry.inspect(pose, self.garage_x)
        ending = jnp.where(collided, -self.collision_cost, parked.astype(pose.dtype))
        reward = self.shaping * (self._potential(state.pose) - self._potential(pose)) - STEP_COST + ending
        outcome = Outcome(
            self._observe(pose, taken), reward, collided | parked, self.out_of_time(steps), parked
        )
        return ParkingState(pose, steps), outcome

    def _observe(self, pose: Array, taken: Array) -> Array:
        return jnp.concatenate([geometry.corner_distances(pose, self.garage_x), taken])

    def _potential(self, pose: Array) -> Array:
        """Φ, which falls as the car nears its place."""
        position = jnp.abs(pose[1] - PARKED_Y) + 2 * jnp.abs(pose[0] - self.garage_x)
        return position + self.heading_weight * jnp.abs(geometry.heading_error(pose))


def as_taken(action: Array) -> Array:
    """What the car makes of an action: a motion of ±1, and steering within ±1."""
    return jnp.stack([jnp.where(action[0] > 0, 1, -1).astype(action.dtype), jnp.clip(action[1], -1, 1)])
