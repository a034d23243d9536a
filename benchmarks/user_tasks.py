"""Tasks that have no preset, written as a user would. The default agent's constants were chosen on these."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.envs import Box, Environment, Outcome, Parking, Spaces
from lwr_jax.envs.mountain_car import BOUNDS, CarState, drive, start
from lwr_jax.envs.parking import DISTANCES, ParkingState
from lwr_jax.envs.puddle_world import HEADINGS, STRIDE

SQUARE = Spaces(Box((0.0, 0.0), (1.0, 1.0)), len(HEADINGS))


class NoisyCar(Environment):
    """Mountain Car, with Gaussian noise on the velocity or on the readings, as a share of each range."""

    process: float = 0.0
    sensor: float = 0.0

    @property
    def spaces(self) -> Spaces:
        return Spaces(BOUNDS, 3)

    def _noise(self, key: Array) -> Array:
        return (jnp.array(BOUNDS.high) - jnp.array(BOUNDS.low)) * jax.random.normal(key, (2,))

    def reset(self, key: Array) -> tuple[Array, Array]:
        for_start, for_sensor = jax.random.split(key)
        state = start(for_start).observation
        return state, state + self.sensor * self._noise(for_sensor)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        for_process, for_sensor = jax.random.split(key)
        push = 0.001 * (action - 1) + self.process * self._noise(for_process)[1]
        state = drive(CarState(*state, 0), push, 0.0025).observation
        arrived = (state[0] >= 0.5) & (state[1] >= 0)
        return state, Outcome(state + self.sensor * self._noise(for_sensor), -1.0, arrived, False, arrived)


class Cliff(Environment):
    """Walk along a cliff in gusts of wind. A step costs 1, and a fall costs 100 and ends the episode."""

    gust: float = 0.04

    @property
    def spaces(self) -> Spaces:
        return SQUARE

    def reset(self, key: Array) -> tuple[Array, Array]:
        place = jax.random.uniform(key, (2,), minval=jnp.array([0.02, 0.1]), maxval=jnp.array([0.08, 0.16]))
        return place, place

    def step(self, place: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        move = (STRIDE * jnp.array(HEADINGS)[action]).at[1].add(self.gust * jax.random.normal(key))
        place = jnp.clip(place + move, 0, 1)
        fallen = (jnp.abs(place[0] - 0.5) < 0.35) & (place[1] < 0.1)
        home = (place[0] > 0.9) & (place[1] < 0.2)
        return place, Outcome(place, -1.0 - 99 * fallen, fallen | home, False, home)


class Maze(Environment):
    """Reach the far corner around one or two walls. A step into a wall goes nowhere, and each costs 1."""

    max_steps: int = 400
    walls: int = 2

    @property
    def spaces(self) -> Spaces:
        return SQUARE

    def reset(self, key: Array) -> tuple[Array, Array]:
        place = 0.05 + 0.15 * jax.random.uniform(key, (2,))
        return place, place

    def step(self, place: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        wobble = 0.01 * (jax.random.uniform(key, (2,)) - 0.5)
        target = jnp.clip(place + STRIDE * jnp.array(HEADINGS)[action] + wobble, 0, 1)
        walls = jnp.array([[[0.3, -1], [0.36, 0.7]], [[0.63, 0.3], [0.69, 2]]])[: self.walls]
        hit = ((target[None] > walls[:, 0]) & (target[None] < walls[:, 1])).all(1).any()
        place = jnp.where(hit, place, target)
        home = place.min() > 0.85
        return place, Outcome(place, -1.0, home, False, home)


class PointMass(Environment):
    """Bring a mass to rest at the origin, at a quadratic cost. Observation: positions, then velocities.

    If `discrete`, the action's digits in base 3 push each axis by −1, 0 or 1.
    """

    max_steps: int = 50
    axes: int = 1
    discrete: bool = False

    @property
    def spaces(self) -> Spaces:
        pushes = Box((-1.0,) * self.axes, (1.0,) * self.axes)
        states = Box((-1.5,) * (2 * self.axes), (1.5,) * (2 * self.axes))
        return Spaces(states, 3**self.axes if self.discrete else pushes)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.pad(2 * jax.random.uniform(key, (self.axes,)) - 1, (0, self.axes))
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        push = action // 3 ** jnp.arange(self.axes) % 3 - 1.0 if self.discrete else jnp.clip(action, -1, 1)
        position, velocity = jnp.split(state, 2)
        cost = (position**2).sum() + 0.1 * (velocity**2 + push**2).sum()
        state = jnp.clip(state + 0.1 * jnp.concatenate([velocity, push]), -1.5, 1.5)
        return state, Outcome(state, -cost, False, False, jnp.abs(state).max() < 0.1)


class ShuffledParking(Parking):
    """Parking with its distances in a random order, so that no pose can be read from them by rule."""

    def _shuffle(self, observation: Array) -> Array:
        return observation.at[:DISTANCES].set(observation[np.random.default_rng(1).permutation(DISTANCES)])

    def reset(self, key: Array) -> tuple[ParkingState, Array]:
        state, observation = super().reset(key)
        return state, self._shuffle(observation)

    def step(self, state: ParkingState, action: Array, key: Array) -> tuple[ParkingState, Outcome]:
        state, outcome = super().step(state, action, key)
        return state, outcome._replace(observation=self._shuffle(outcome.observation))
