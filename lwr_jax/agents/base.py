"""What an agent must provide to run in `sweep`."""

import abc
from collections.abc import Iterable
from typing import Any

import jax
from jax import Array

from lwr_jax.agents.views import NeuronMap, ReceptiveFields
from lwr_jax.config import Config
from lwr_jax.envs import boundary
from lwr_jax.envs.types import Outcome, Spaces


class Agent(Config):
    """A learner as pure functions of one seed's state. It sees observations and rewards only.

    An episode is `begin`, then `step` after every action, then `finish`, then `plan` if `plan_due`. The state
    is any pytree of arrays whose shapes never change. A seed whose state holds NaN or infinity has diverged.

    Spaces, observations and outcomes are checked and converted before a subclass sees them.
    """

    def __init_subclass__(cls, tag: str | None = None) -> None:
        super().__init_subclass__(tag)
        boundary.wrap_methods(
            cls,
            init=_checking("spaces", boundary.checked_spaces),
            noise=_checking("spaces", boundary.checked_spaces),
            begin=_checking("observation", boundary.checked_observation, "an agent's begin"),
            step=_checking("outcome", boundary.checked_outcome, "an agent's step"),
            greedy=_checking("observation", boundary.checked_observation),
        )

    @abc.abstractmethod
    def init(self, key: Array, spaces: Spaces) -> Any:
        """The untrained state. Raises `UsageError` for spaces that the agent cannot handle."""

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Any:
        """The random input of `steps` calls to `begin` or `step`, along a leading axis.

        By default each call gets a key. Drawing the numbers here, many at once, is much faster.
        """
        return jax.random.split(key, steps)

    @abc.abstractmethod
    def begin(self, state: Any, observation: Array, noise: Any) -> tuple[Any, Array]:
        """Start an episode at `observation` [observation]. Returns the new state and the first action."""

    @abc.abstractmethod
    def step(self, state: Any, outcome: Outcome, noise: Any) -> tuple[Any, Array]:
        """Learn from the last action's outcome. Returns the new state and the next action."""

    def finish(self, state: Any) -> Any:
        """The state after light work at the end of an episode, such as advancing a schedule."""
        return state

    def plan_due(self, state: Any) -> Array | bool:
        """Whether `plan` must run before the next episode."""
        return False

    def plan(self, state: Any) -> Any:
        """The state after heavy work between episodes. A batch does it only for the seeds that are due."""
        return state

    @abc.abstractmethod
    def greedy(self, state: Any, observation: Array) -> Array:
        """The frozen policy's action at `observation` [observation]: no exploration and no learning."""

    def state_value(self, state: Any, observation: Array) -> Array | None:
        """Optional, for pictures: the value [] of `observation` under the best action."""
        return None

    def receptive_fields(self, state: Any) -> ReceptiveFields | None:
        """Optional, for pictures: where the local models are, and how wide."""
        return None

    def neuron_map(self, state: Any) -> NeuronMap | None:
        """Optional, for pictures: a Kohonen map."""
        return None

    def report_notes(self, states: Iterable[Any]) -> list[str]:
        """Optional: sentences for a summary, about the trained `states` of one setting's first seeds."""
        return []


def _checking(name: str, check: Any, pair_from: str | None = None) -> Any:
    """A wrapper that applies `check` to a method's second argument, whose name in the protocol is `name`."""

    def wrapper(method: Any, agent: Agent, *arguments: Any, **named: Any) -> Any:
        named = {key: check(value) if key == name else value for key, value in named.items()}
        result = method(*(check(value) if i == 1 else value for i, value in enumerate(arguments)), **named)
        return boundary.checked_pair(result, pair_from, "the state and an action") if pair_from else result

    return wrapper
