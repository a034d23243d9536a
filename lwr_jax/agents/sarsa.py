"""Sarsa with an ε-greedy policy, over any value function."""

from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.values import BlendedModels, Lesson, ValueFunction
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import setting
from lwr_jax.envs.base import Outcome, Spaces
from lwr_jax.errors import UsageError


class Choice(NamedTuple):
    """An action, with what is needed to learn from it a step later."""

    code: Any  # the encoded observation
    action: Array  # []
    value: Array  # [] Q of that action when it was chosen


class SarsaState(NamedTuple):
    """What `Sarsa` keeps."""

    values: Any  # the value function's state
    last: Choice


def epsilon_greedy(values: Array, epsilon: float, draw: Array) -> Array:
    """The best action by `values` [action], or with chance `epsilon` a random one.

    One uniform `draw` [] decides both whether to explore and how. Ties go to the lowest action.
    """
    random = jnp.minimum(draw / jnp.maximum(epsilon, 1e-30) * len(values), len(values) - 1)
    return jnp.where(draw < epsilon, random.astype(jnp.int32), values.argmax().astype(jnp.int32))


@final
class Sarsa(Agent, tag="sarsa"):
    """On-policy temporal-difference control for discrete actions (eq. 11 and 12)."""

    values: ValueFunction = setting(BlendedModels(), "the action-value function")
    gamma: float = setting(1.0, "discount γ", low=0, high=1)
    epsilon: float = setting(0.01, "chance ε of a random action", low=0, high=1)
    coordinates: Coordinates = setting(Coordinates(), "what the value function sees")

    def init(self, key: Array, spaces: Spaces) -> SarsaState:
        if not isinstance(spaces.actions, int):
            raise UsageError("Sarsa needs discrete actions, and this task's are continuous")
        values = self.values.init(key, self.coordinates.box(spaces.observations), spaces.actions)
        somewhere = jnp.nan_to_num(jnp.array(spaces.observations.low, float), neginf=0)
        return SarsaState(values, self._choose(values, somewhere, jnp.ones(())))

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        return jax.random.uniform(key, (steps,))

    def begin(self, state: SarsaState, observation: Array, noise: Array) -> tuple[SarsaState, Array]:
        first = self._choose(state.values, observation, noise)
        return SarsaState(self.values.clear(state.values), first), first.action

    def step(self, state: SarsaState, outcome: Outcome, noise: Array) -> tuple[SarsaState, Array]:
        following = self._choose(state.values, outcome.observation, noise)
        target = outcome.reward + jnp.where(outcome.terminated, 0, self.gamma * following.value)
        values = self.values.learn(state.values, Lesson(*state.last, target, self.gamma))
        return SarsaState(values, following), following.action

    def greedy(self, state: SarsaState, observation: Array) -> Array:
        return self._read(state.values, observation)[1].argmax().astype(jnp.int32)

    def state_value(self, state: SarsaState, observation: Array) -> Array:
        return self._read(state.values, observation)[1].max()

    def receptive_fields(self, state: SarsaState) -> ReceptiveFields | None:
        fields = self.values.receptive_fields(state.values)
        return fields and fields._replace(angles=self.coordinates.angles)

    def _read(self, values: Any, observation: Array) -> tuple[Any, Array]:
        code = self.values.encode(values, self.coordinates.read(observation))
        return code, self.values.values(values, code)

    def _choose(self, values: Any, observation: Array, draw: Array) -> Choice:
        code, q = self._read(values, observation)
        action = epsilon_greedy(q, self.epsilon, draw)
        return Choice(code, action, q[action])
