"""What the parking presets tell their agents of the car: how to find its pose, and how it is driven."""

import math
from typing import ClassVar, NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.features import Features
from lwr_jax.agents.kfm.coding import ActionCoding
from lwr_jax.config import setting
from lwr_jax.envs import Box, parking_geometry
from lwr_jax.envs.parking import DISTANCES, SPACES, as_taken
from lwr_jax.errors import UsageError


@final
class Pose(Features, tag="parking-pose"):
    """The pose that the distances imply, scaled to about ±1 and magnified near the garage's centre line."""

    pictured: ClassVar[tuple[str, int]] = ("y of the pose", 1)

    def bounds(self, observations: Box) -> Box:
        if len(observations.low) != len(SPACES.observations.low):
            raise UsageError("the pose needs a parking task's 18 observations; set features=slow")
        return Box((-1.25, -1.0, -1.0), (1.25, 1.0, 1.0))

    def read(self, state: None, observation: Array) -> Array:
        x, y, heading = parking_geometry.locate(observation[:DISTANCES])
        depth = parking_geometry.LOT_DEPTH + parking_geometry.GARAGE_DEPTH
        across = jnp.arcsinh(x / 2) / math.asinh(parking_geometry.LOT_HALF_WIDTH / 2)
        along = 2 * (y + parking_geometry.LOT_DEPTH) / depth - 1
        return jnp.stack([across, along, jnp.arcsinh(heading / 0.7) / math.asinh(math.pi / 0.7)])


@final
class PoseAndDistances(Features, tag="parking-pose-and-distances"):
    """The pose for the critic. The map stores the whole observation, as in the paper."""

    pictured: ClassVar[tuple[str, int]] = ("distance to the mouth", 0)

    distance_scale: float = setting(0.1, "factor on the 16 distances in a pattern", positive=True)
    previous_scale: float = setting(0.2, "factor on the previous motion and steering", low=0)

    def bounds(self, observations: Box) -> Box:
        return Pose().bounds(observations)

    def read(self, state: None, observation: Array) -> Array:
        return Pose().read(state, observation)

    def pattern(self, state: None, observation: Array) -> Array:
        distances, previous = observation[:DISTANCES], observation[DISTANCES:]
        return jnp.concatenate([self.distance_scale * distances, self.previous_scale * previous])


class Noise(NamedTuple):
    """The random input of one step."""

    motion: Array  # [] uniform from 0 to 1
    steering: Array  # [] standard normal


class CarCoding(ActionCoding):
    """A motion that is forward or back, and a steering."""

    steering_noise: float = setting(1.0, "first standard deviation of the steering's noise", low=0)

    def init(self, actions: Box) -> None:
        if actions != SPACES.actions:
            raise UsageError("this coding needs a parking task's motion and steering; set coding=gaussian")

    def noise(self, key: Array, size: int, steps: int) -> Noise:
        uniform = jax.random.uniform(key, (2, steps))
        return Noise(uniform[0], jax.scipy.special.ndtri(jnp.maximum(uniform[1], 1e-7)))


@final
class MotionAndSteering(CarCoding, tag="parking-motion-and-steering"):
    """The action as the car takes it. Exploration reverses the motion now and then."""

    pictured: ClassVar[str] = "steering"

    flip: float = setting(0.05, "first chance of reversing the motion", low=0, high=1)

    def decode(self, state: None, code: Array) -> Array:
        return as_taken(code)

    def explore(self, code: Array, share: Array, noise: Noise) -> tuple[Array, Array]:
        forward = (code[0] > 0) != (noise.motion < share * self.flip)
        steering = code[1] + share * self.steering_noise * noise.steering
        taken = as_taken(jnp.stack([forward.astype(steering.dtype), steering]))
        return taken, taken - as_taken(code)


@final
class MotionAndTurn(CarCoding, tag="parking-motion-and-turn"):
    """The odds of going forward, and the turn: motion × steering, the way that the car swings.

    Unlike the steering, the turn keeps its sign when the car changes direction in a manoeuvre, so neighbours
    can be blended.
    """

    pictured: ClassVar[str] = "turn"

    steering_noise: float = setting(0.8, "first standard deviation of the steering's noise", low=0)
    flip: float = setting(0.1, "first least chance of either motion", low=0, high=0.5)

    def decode(self, state: None, code: Array) -> Array:
        motion, turn = code
        return as_taken(jnp.stack([motion, jnp.where(motion > 0, turn, -turn)]))

    def explore(self, code: Array, share: Array, noise: Noise) -> tuple[Array, Array]:
        chance = jnp.clip((1 + code[0]) / 2, share * self.flip, 1 - share * self.flip)
        forward = (noise.motion < chance).astype(chance.dtype)
        turn = code[1] + share * self.steering_noise * noise.steering
        return jnp.stack([2 * forward - 1, turn]), jnp.stack([2 * (forward - chance), noise.steering])
