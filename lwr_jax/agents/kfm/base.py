"""What the two KFM agents share: a critic, and the loop of criticising one choice and making the next."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax import kfm
from lwr_jax.agents.base import Agent
from lwr_jax.agents.values import BlendedModels, Lesson, Tiles, ValueFunction
from lwr_jax.agents.views import NeuronMap
from lwr_jax.config import setting
from lwr_jax.envs import parking, parking_geometry
from lwr_jax.envs.base import Box, Outcome, Spaces
from lwr_jax.errors import UsageError

POSE_BOUNDS = Box((-1.25, -1.0, -1.0), (1.25, 1.0, 1.0))


def critic_setting(initial_value: float) -> Any:
    """The `critic` field of an agent: tiles by default, or locally weighted models."""
    tiles = Tiles(alpha=0.3, initial_value=initial_value, tiles=11, entries=2**14, traces=False)
    models = BlendedModels(alpha=0.3, initial_value=initial_value, units=9**3, trace_decay=0.0)
    return setting(tiles, "the state-value function", choices={"tiles": tiles, "lwr": models})


def pose_features(observation: Array) -> Array:
    """The pose that the distances imply, scaled to about ±1 and magnified near the garage's centre line."""
    x, y, heading = parking_geometry.locate(observation[: parking.DISTANCES])
    depth = parking_geometry.LOT_DEPTH + parking_geometry.GARAGE_DEPTH
    across = jnp.arcsinh(x / 2) / math.asinh(parking_geometry.LOT_HALF_WIDTH / 2)
    along = 2 * (y + parking_geometry.LOT_DEPTH) / depth - 1
    return jnp.stack([across, along, jnp.arcsinh(heading / 0.7) / math.asinh(math.pi / 0.7)])


class Noise(NamedTuple):
    motion: Array  # [] uniform from 0 to 1
    steering: Array  # [] standard normal


class KfmState(NamedTuple):
    memory: kfm.State
    experience: Array  # what exploration decays with
    turned_away: Array  # [] patterns lost because the map was full
    critic: Any  # the value function's state
    code: Any  # the critic's code of the last observation
    expected: Array  # [] its value when it was seen
    choice: Any  # what the actor needs to learn from its last action


class KfmActorCritic(Agent):
    """An actor that is a KFM memory, taught by the TD error of a critic (eq. 4 and 5)."""

    pictured: ClassVar[dict[str, int]] = {}  # the components that a picture of the map shows

    memory: kfm.Config = setting(kfm.Config(), "the actor's map")
    critic: ValueFunction = critic_setting(0.0)
    gamma: float = setting(0.99, "discount γ", low=0, high=1)
    learning: bool = setting(True, "if false, the map stays as it is")

    def _empty(self, key: Array) -> tuple[kfm.State, Array]:
        """The untrained memory and experience."""
        raise NotImplementedError

    def _choose(self, state: KfmState, observation: Array, noise: Noise) -> tuple[Any, Array]:
        """A record of an exploring choice, and its action."""
        raise NotImplementedError

    def _reinforce(self, state: KfmState, error: Array) -> KfmState:
        """Teach the map the TD error of the last choice."""
        raise NotImplementedError

    def init(self, key: Array, spaces: Spaces) -> KfmState:
        if len(spaces.observations.low) != len(parking.SPACES.observations.low) or (
            spaces.actions != parking.SPACES.actions
        ):
            raise UsageError("the KFM agents need a parking task's 18 observations and 2 continuous actions")
        for_memory, for_critic = jax.random.split(key)
        critic, zero = self.critic.init(for_critic, POSE_BOUNDS, 1), jnp.zeros(())
        state = KfmState(*self._empty(for_memory), jnp.int32(0), critic, None, zero, None)
        shapes = jax.eval_shape(self.begin, state, jnp.array(spaces.observations.high), Noise(zero, zero))[0]
        code, choice = jax.tree.map(jnp.zeros_like, (shapes.code, shapes.choice))
        return state._replace(code=code, choice=choice)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Noise:
        uniform = jax.random.uniform(key, (2, steps))
        return Noise(uniform[0], jax.scipy.special.ndtri(jnp.maximum(uniform[1], 1e-7)))

    def begin(self, state: KfmState, observation: Array, noise: Noise) -> tuple[KfmState, Array]:
        code, value = self._appraise(state.critic, observation)
        choice, action = self._choose(state, observation, noise)
        return state._replace(
            critic=self.critic.clear(state.critic), code=code, expected=value, choice=choice
        ), action

    def step(self, state: KfmState, outcome: Outcome, noise: Noise) -> tuple[KfmState, Array]:
        code, value = self._appraise(state.critic, outcome.observation)
        target = outcome.reward + jnp.where(outcome.terminated, 0, self.gamma * value)
        if self.learning:
            state = self._reinforce(state, target - self.critic.values(state.critic, state.code)[0])
        critic = self.critic.learn(
            state.critic, Lesson(state.code, jnp.int32(0), state.expected, target, self.gamma)
        )
        choice, action = self._choose(state, outcome.observation, noise)
        return state._replace(critic=critic, code=code, expected=value, choice=choice), action

    def neuron_map(self, state: KfmState) -> NeuronMap:
        shape = (self.memory.rows, self.memory.columns)
        weights = {
            name: np.reshape(state.memory.weights[index], shape) for name, index in self.pictured.items()
        }
        return NeuronMap(np.reshape(state.memory.plasticity, shape), weights)

    def notes(self, states: Iterable[KfmState]) -> list[str]:
        fixed, lost = np.array(
            [(np.sum(state.memory.plasticity == 0), state.turned_away) for state in states]
        ).T
        neurons = self.memory.rows * self.memory.columns
        if (full := fixed == neurons).any():
            return [
                f"The map is full in {full.sum()} of {len(full)} seeds, and turned away {lost.sum():,} "
                "patterns. Raise rows or columns."
            ]
        return [f"The map has {fixed.mean():,.0f} of its {neurons:,} neurons fixed, on average."]

    def _appraise(self, critic: Any, observation: Array) -> tuple[Any, Array]:
        code = self.critic.encode(critic, pose_features(observation))
        return code, self.critic.values(critic, code)[0]
