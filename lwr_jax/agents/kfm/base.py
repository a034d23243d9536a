"""What the two KFM agents share: a critic, and the loop of criticising one choice and making the next."""

import abc
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax import kfm
from lwr_jax.agents.base import Agent
from lwr_jax.agents.features import Features, SlowFeatures
from lwr_jax.agents.kfm.coding import ActionCoding, GaussianCoding
from lwr_jax.agents.values import BlendedModels, Lesson, Tiles, ValueFunction
from lwr_jax.agents.views import NeuronMap
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Outcome, Spaces
from lwr_jax.errors import UsageError
from lwr_jax.loops import when

ERROR_MEMORY = 1000  # steps over which the TD error's size is averaged


def critics(initial_value: float) -> dict[str, ValueFunction]:
    """The choices of critic, by name: tiles, or locally weighted models."""
    return {
        "tiles": Tiles(alpha=0.3, initial_value=initial_value, tiles=11, entries=2**14, traces=False),
        "lwr": BlendedModels(alpha=0.3, initial_value=initial_value, units=9**3, trace_decay=0.0),
    }


class KfmState(NamedTuple):
    memory: kfm.State
    experience: Array  # what exploration decays with
    turned_away: Array  # [] patterns lost because the map was full
    critic: Any  # the value function's state
    code: Any  # the critic's code of the last observation
    expected: Array  # [] its value when it was seen
    choice: Any  # what the actor needs to learn from its last action
    features: Any  # their state
    coding: Any  # its state
    errors: Array  # [2] running sums of the squared TD error, and of 1
    pending: Any  # what a subclass leaves for `plan`


class KfmActorCritic(Agent):
    """An actor that is a KFM memory of (state, action) patterns, taught by a critic's TD error (eq. 4–5)."""

    memory: kfm.Config = setting(kfm.Config(), "the actor's map")
    critic: ValueFunction = setting(critics(0.0)["tiles"], "the state-value function", choices=critics(0.0))
    features: Features = setting(SlowFeatures(), "what is seen of a state", choices={"slow": SlowFeatures()})
    coding: ActionCoding = setting(
        GaussianCoding(), "how actions are stored and explored", choices={"gaussian": GaussianCoding()}
    )
    gamma: float = setting(0.99, "discount γ", low=0, high=1)
    error_scale: float = setting(
        0.0, "the actor's unit of TD error; 0 for its running root mean square", low=0
    )
    learning: bool = setting(True, "if false, the map stays as it is")

    @abc.abstractmethod
    def _no_experience(self) -> Array:
        """The `experience` of an untrained agent."""

    def _nothing_pending(self, components: int) -> Any:
        return None

    @abc.abstractmethod
    def _recall(self, memory: kfm.State, seen: Array) -> kfm.Recall:
        """The winners for the state part `seen` [component] of a pattern, and the action's code [action]."""

    @abc.abstractmethod
    def _choose(self, state: KfmState, seen: Array, noise: Any) -> tuple[Any, Array]:
        """A record of an exploring choice, and the code of its action."""

    @abc.abstractmethod
    def _reinforce(self, state: KfmState, error: Array, ready: Array | bool) -> KfmState:
        """Teach the map the TD error of the last choice. Unless the features are `ready`, it is 0."""

    def init(self, key: Array, spaces: Spaces) -> KfmState:
        if not isinstance(spaces.actions, Box):
            raise UsageError("the KFM agents need continuous actions, and this task's are discrete")
        for_memory, for_critic = jax.random.split(key)
        critic = self.critic.init(for_critic, self.features.bounds(spaces.observations), 1)
        features, somewhere = self.features.init(spaces.observations), jnp.zeros(len(spaces.observations.low))
        components = len(jax.eval_shape(self.features.pattern, features, somewhere)) + len(spaces.actions.low)
        state = KfmState(
            kfm.init(for_memory, self.memory, components),
            self._no_experience(),
            turned_away=jnp.int32(0),
            critic=critic,
            code=None,
            expected=jnp.zeros(()),
            choice=None,
            features=features,
            coding=self.coding.init(spaces.actions),
            errors=jnp.zeros(2),
            pending=self._nothing_pending(components),
        )
        noise = jax.tree.map(lambda draws: draws[0], self.noise(key, spaces, 1))
        shapes = jax.eval_shape(self.begin, state, somewhere, noise)[0]
        code, choice = jax.tree.map(jnp.zeros_like, (shapes.code, shapes.choice))
        return state._replace(code=code, choice=choice)

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Any:
        assert isinstance(spaces.actions, Box)
        return self.coding.noise(key, len(spaces.actions.low), steps)

    def begin(self, state: KfmState, observation: Array, noise: Any) -> tuple[KfmState, Array]:
        code, value = self._appraise(state, observation)
        features = self.features.observe(state.features, observation, True)
        state = state._replace(
            critic=self.critic.clear(state.critic), code=code, expected=value, features=features
        )
        return self._act(state, observation, noise)

    def step(self, state: KfmState, outcome: Outcome, noise: Any) -> tuple[KfmState, Array]:
        code, value = self._appraise(state, outcome.observation)
        target = outcome.reward + jnp.where(outcome.terminated, 0, self.gamma * value)
        error = target - self.critic.values(state.critic, state.code)[0]
        errors = (1 - 1 / ERROR_MEMORY) * state.errors + jnp.stack([error**2, 1])
        unit = jnp.where(self.error_scale > 0, self.error_scale, jnp.sqrt(errors[0] / errors[1]) + 1e-15)
        # Until the features are found, all states look alike.
        ready = self.features.ready(state.features)
        if self.learning:
            state = self._reinforce(state, jnp.where(ready, error / unit, 0), ready)
        lesson = Lesson(
            state.code, jnp.int32(0), state.expected, jnp.where(ready, target, target - error), self.gamma
        )
        state = state._replace(
            critic=self.critic.learn(state.critic, lesson),
            code=code,
            expected=value,
            features=self.features.observe(state.features, outcome.observation, False),
            errors=errors,
        )
        return self._act(state, outcome.observation, noise)

    def plan_due(self, state: KfmState) -> Array | bool:
        return self.features.due(state.features)

    def plan(self, state: KfmState) -> KfmState:
        due = jnp.asarray(self.features.due(state.features))
        return state._replace(features=when(due, self.features.refit, state.features))

    def greedy(self, state: KfmState, observation: Array) -> Array:
        seen = self.features.pattern(state.features, observation)
        return self.coding.decode(state.coding, self._recall(state.memory, seen).pattern)

    def state_value(self, state: KfmState, observation: Array) -> Array:
        return self._appraise(state, observation)[1]

    def neuron_map(self, state: KfmState) -> NeuronMap:
        shape = (self.memory.rows, self.memory.columns)
        pictured = {self.features.pictured[0]: self.features.pictured[1], self.coding.pictured: -1}
        weights = {name: np.reshape(state.memory.weights[index], shape) for name, index in pictured.items()}
        return NeuronMap(np.reshape(state.memory.plasticity, shape), weights)

    def report_notes(self, states: Iterable[KfmState]) -> list[str]:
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

    def _appraise(self, state: KfmState, observation: Array) -> tuple[Any, Array]:
        code = self.critic.encode(state.critic, self.features.read(state.features, observation))
        return code, self.critic.values(state.critic, code)[0]

    def _act(self, state: KfmState, observation: Array, noise: Any) -> tuple[KfmState, Array]:
        choice, code = self._choose(state, self.features.pattern(state.features, observation), noise)
        return state._replace(choice=choice), self.coding.decode(state.coding, code)
