"""More tasks without a preset, in odd units. docs/control-results.md says which were never tuned on."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.envs import Box, Environment, Outcome, Spaces


def unbounded(size: int) -> Box:
    return Box((-math.inf,) * size, (math.inf,) * size)


class Warehouse(Environment):
    """A trolley, in millimetres, drives through a door to a dock. One move in ten goes a random way.

    The dock pays 1, and each step costs 0.005.
    """

    max_steps: int = 300

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box((2000.0, -9000.0), (32000.0, 9000.0)), 4)

    def reset(self, key: Array) -> tuple[Array, Array]:
        place = jnp.array([4000.0, -7000.0]) + 1500 * jax.random.uniform(key, (2,))
        return place, place

    def step(self, place: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        slip, way, skid = jax.random.split(key, 3)
        action = jnp.where(jax.random.uniform(slip) < 0.1, jax.random.randint(way, (), 0, 4), action)
        heading = jnp.pi / 2 * action
        move = 1000 * jnp.stack([jnp.cos(heading), jnp.sin(heading)]) + 80 * jax.random.normal(skid, (2,))
        target = jnp.clip(place + move, *self.spaces.observations.bounds("the floor"))
        in_wall = (jnp.abs(target[0] - 17000) < 900) & (jnp.abs(target[1] - 4000) > 1500)
        place = jnp.where(in_wall, place, target)
        docked = (place[0] > 28000) & (place[1] < -5500)
        return place, Outcome(place, docked - 0.005, docked, False, docked)


class Kiln(Environment):
    """Hold a load at 900 K by the heater's power in watts, which warms the wall first. Costs are in cents."""

    max_steps: int = 120

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box((280.0, 280.0), (1400.0, 1400.0)), Box((0.0,), (12000.0,)))

    def reset(self, key: Array) -> tuple[Array, Array]:
        kelvins = jnp.full(2, jax.random.uniform(key, minval=500, maxval=800))
        return kelvins, kelvins

    def step(self, kelvins: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        wall, load = kelvins
        watts = jnp.clip(action[0], 0, 12000)
        heating = watts / 200 - 25 * (wall / 1000) ** 4 - 0.1 * (wall - load) + 2 * jax.random.normal(key)
        kelvins = kelvins + jnp.stack([heating, 0.06 * (wall - load)])
        off = jnp.abs(kelvins[1] - 900)
        return kelvins, Outcome(kelvins, -3 * off - watts / 500, False, False, off < 15)


class Lander(Environment):
    """Come down from about 300 feet, with the engine off or on, and touch at under 12 feet a second.

    A step costs 1, and a crash 200. Nothing bounds the observation: (height, climb).
    """

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(2), 2)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.stack([jax.random.uniform(key, minval=250, maxval=350), 0.0])
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        climb = state[1] + 0.25 * (28.0 * action - 16 + jax.random.normal(key))
        state = jnp.stack([state[0] + 0.25 * climb, climb])
        down = state[0] <= 0
        crashed = down & (climb < -12)
        return state, Outcome(state, -1.0 - 199 * crashed, down, False, down & ~crashed)


class Quadrotor(Environment):
    """Fly a planar quadrotor to a hover, in centimetres and degrees, by two thrusts in newtons.

    Observation: x, z, tilt, then their rates. A step of 0.05 s pays up to 1, and a tilt past 70° ends it.
    """

    max_steps: int = 100

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(6), Box((0.0, 0.0), (9.0, 9.0)))

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.array([100.0, 100, 10, 0, 0, 0]) * jax.random.uniform(key, (6,), minval=-1)
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        left, right = jnp.clip(action, 0, 9)
        lift, tilt = 100 * (left + right), jnp.radians(state[2])
        rates = state[3:] + 0.05 * jnp.stack(
            [-lift * jnp.sin(tilt), lift * jnp.cos(tilt) - 981, 120 * (right - left)]
        )
        state = jnp.concatenate([state[:3] + 0.05 * rates, rates])
        distance, flipped = jnp.hypot(state[0], state[1]), jnp.abs(state[2]) > 70
        return state, Outcome(
            state, 1 / (1 + (distance / 100) ** 2), flipped, False, ~flipped & (distance < 15)
        )


class SpringChain(Environment):
    """Calm eight masses joined by stiffening springs, by pushing on every other one. 16 observations.

    Positions are in micrometres, speeds in metres a second, and the cost is about the energy.
    """

    max_steps: int = 60

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(16), Box((-50.0,) * 4, (50.0,) * 4))

    def _observe(self, state: Array) -> Array:
        return state * jnp.repeat(jnp.array([1e4, 1e-2]), 8)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.pad(jax.random.uniform(key, (8,), minval=-1), (0, 8))
        return state, self._observe(state)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        position, speed = jnp.split(state, 2)
        push, stretch = jnp.clip(action / 50, -1, 1), jnp.diff(jnp.pad(position, 1))
        speed += 0.2 * jnp.diff(stretch + 0.1 * stretch**3).at[::2].add(push)
        state = jnp.concatenate([position + 0.2 * speed, speed])
        cost = (state**2).sum() + 0.1 * (push**2).sum()
        return state, Outcome(self._observe(state), -1e-3 * cost, False, False, cost < 0.5)


class Rover(Environment):
    """Drive a two-wheeled rover to a beacon that is somewhere else in each episode. Lengths are in metres.

    Observation: its place, the cosine and sine of its heading, and the beacon's place. The actions are the
    wheels' speeds, and a step pays more the nearer the beacon is.
    """

    max_steps: int = 80

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(6), Box((-1.5, -1.5), (1.5, 1.5)))

    def _observe(self, state: Array) -> Array:
        return jnp.concatenate([state[:2], jnp.stack([jnp.cos(state[2]), jnp.sin(state[2])]), state[3:]])

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.array([3, 3, jnp.pi, 3, 3]) * jax.random.uniform(key, (5,), minval=-1)
        return state, self._observe(state)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        left, right = jnp.clip(action, -1.5, 1.5) + 0.05 * jax.random.normal(key, (2,))
        speed, heading = (left + right) / 2, state[2]
        rates = jnp.stack([speed * jnp.cos(heading), speed * jnp.sin(heading), right - left])
        state = state.at[:3].add(0.15 * rates)
        distance = jnp.linalg.norm(state[:2] - state[3:])
        return state, Outcome(self._observe(state), jnp.exp(-distance), False, False, distance < 0.3)


class Crane(Environment):
    """Bring a hanging load over the origin and stop its swing, by pushing a trolley either way or not at all.

    Observation: the trolley's place (m), the rope's angle, their rates, and a steady wind. The cost is noisy.
    """

    max_steps: int = 100

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(5), 3)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.array([6, 0.1, 0, 0, 0.3]) * jax.random.uniform(key, (5,), minval=-1)
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        _, angle, speed, swing, wind = state
        push = action - 1.0 - 0.1 * speed
        rates = jnp.stack([speed, swing]) + 0.2 * jnp.stack(
            [push, ((wind - push) * jnp.cos(angle) - 9.81 * jnp.sin(angle)) / 4]
        )
        state = jnp.concatenate([state[:2] + 0.2 * rates, rates, state[4:]])
        off = jnp.abs(state[0] + 4 * jnp.sin(state[1]))
        cost = off + 2 * jnp.abs(state[3]) + 0.3 * jax.random.normal(key)
        return state, Outcome(state, -cost, False, False, off < 0.2)


class Docking(Environment):
    """Fly a craft from about 50 m to within 3 m of a port, by three thrusters. Arriving ends the episode.

    A step costs 1, and a fiftieth of the distance. Leaving a sphere of 150 m also ends it, at a cost of 500.
    """

    max_steps: int = 120

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(6), Box((-0.2,) * 3, (0.2,) * 3))

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.pad(30 * jax.random.normal(key, (3,)).clip(-2, 2), (0, 3))
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        speed = state[3:] + jnp.clip(action, -0.2, 0.2)
        state = jnp.concatenate([state[:3] + speed, speed])
        distance = jnp.linalg.norm(state[:3])
        docked, lost = distance < 3, distance > 150
        return state, Outcome(state, -1 - distance / 50 - 500 * lost, docked | lost, False, docked)


class Ferry(Environment):
    """Row across a river 400 m wide to a jetty 30 m long, on one of five headings. The current is fastest
    in midstream.

    A step of 10 s costs 1. Meeting the far bank anywhere else ends the episode, and costs 100.
    Observation: metres across, and metres downstream of the jetty.
    """

    max_steps: int = 150

    @property
    def spaces(self) -> Spaces:
        return Spaces(Box((0.0, -500.0), (400.0, 500.0)), 5)

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.stack([0.0, jax.random.uniform(key, minval=-100, maxval=100)])
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        heading, current = (action - 2) * jnp.pi / 4, 12 * jnp.sin(jnp.pi * state[0] / 400)
        state += jnp.stack([15 * jnp.cos(heading), 15 * jnp.sin(heading) + current]) + jax.random.normal(
            key, (2,)
        )
        state = jnp.clip(state, jnp.array([0, -500]), jnp.array([400, 500]))
        across = state[0] >= 400
        missed = across & (jnp.abs(state[1]) > 15)
        return state, Outcome(state, -1.0 - 99 * missed, across, False, across & ~missed)


class BallAndBeam(Environment):
    """Bring a ball to the middle of a beam, in millimetres and milliradians, by the beam's torque.

    A step of 0.05 s pays up to 1, and the ball's rolling off ends the episode. Observation: the ball's
    place, the tilt, then their rates.
    """

    max_steps: int = 100

    @property
    def spaces(self) -> Spaces:
        return Spaces(unbounded(4), Box((-4.0,), (4.0,)))

    def reset(self, key: Array) -> tuple[Array, Array]:
        state = jnp.array([300.0, 50, 0, 0]) * jax.random.uniform(key, (4,), minval=-1)
        return state, state

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Outcome]:
        place, tilt, _, turning = state / 1000
        rolling = (place * turning**2 - 9.81 * jnp.sin(tilt)) / 1.4
        rates = state[2:] + 50 * jnp.stack([rolling, jnp.clip(action[0], -4, 4) - 2 * place - turning])
        state = jnp.concatenate([state[:2] + 0.05 * rates, rates])
        off = jnp.abs(state[0]) > 500
        return state, Outcome(state, ~off * (1 - jnp.abs(state[0]) / 500), off, False, False)
