"""What a task must provide to run in `sweep`."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from lwr_jax.config import Config, setting
from lwr_jax.envs import boundary
from lwr_jax.envs.types import Box, Outcome, Spaces
from lwr_jax.envs.views import Scene, View


class Environment(Config):
    """A task as pure functions of one copy's state. It never resets itself: the training loop does.

    What a subclass returns is checked and converted, so Python numbers and booleans will do.
    """

    max_steps: int = setting(200, "step limit of an episode", low=1, high=10**9)

    # True if no observation can leave the box, which spares every step a check. It is not inherited.
    confined: ClassVar[bool] = False

    def __init_subclass__(cls, tag: str | None = None) -> None:
        cls.confined = vars(cls).get("confined", False)
        super().__init_subclass__(tag)
        boundary.wrap_methods(cls, spaces=_spaces, reset=_reset, step=_step)

    @property
    @abc.abstractmethod
    def spaces(self) -> Spaces:
        """The observations and actions. They may depend on static settings only, since floats are traced."""

    @abc.abstractmethod
    def reset(self, key: Array) -> tuple[Any, Array]:
        """A start state, which is any pytree of arrays, and its observation [observation]."""

    @abc.abstractmethod
    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Outcome]:
        """The next state, and what the agent sees of it.

        Args:
            state: as `reset` or the last step gave it.
            action: an integer [], or floats [action] if the actions are a `Box`.
            key: a fresh random key.
        """

    def out_of_time(self, steps: Array) -> Array:
        """Whether an episode of `steps` [] steps has reached the limit."""
        return jnp.asarray(steps >= self.max_steps)

    def episode_metrics(self, state: Any) -> dict[str, Array]:
        """Optional: named scalars of an episode's last `state`, which a sweep logs in `Run.metrics`."""
        return {}

    def display_name(self) -> str:
        """What a run calls this task when it is given as an object."""
        return type(self).__name__

    def simulator_factory(self) -> Callable[[], Any] | None:
        """For a task that is not in JAX, a function that makes its Gymnasium environment."""
        return None

    def report_view(self) -> View | None:
        """Optional: the plane over which a report draws values and policy. By default, the first one."""
        observations, actions = self.spaces
        axes = tuple(range(min(len(observations.low), 2)))
        names = ("action 0",) if isinstance(actions, Box) else tuple(map(str, range(actions)))
        return View(axes, tuple(f"observation {axis}" for axis in axes), names)

    def report_scene(self, states: Any) -> Scene | None:
        """Optional: an episode seen from above, given its `states` along a leading axis [step + 1]."""
        return None


def _spaces(spaces: Any, task: Environment) -> Spaces:
    return boundary.checked_spaces(spaces)


def _reset(reset: Any, task: Environment, *arguments: Any, **named: Any) -> tuple[Any, Array]:
    result = reset(*arguments, **named)
    state, observation = boundary.checked_pair(result, "a task's reset", "the state and its observation")
    return state, boundary.checked_observation(observation, _own_box(task, "reset", reset))


def _step(step: Any, task: Environment, *arguments: Any, **named: Any) -> tuple[Any, Outcome]:
    state, outcome = boundary.checked_pair(
        step(*arguments, **named), "a task's step", "the state and an Outcome"
    )
    return state, boundary.checked_outcome(outcome, _own_box(task, "step", step))


def _own_box(task: Environment, name: str, method: Any) -> Box | None:
    """None for a base class's method called through `super`, whose observation may yet be changed."""
    outermost = getattr(type(task), name).__wrapped__
    return task.spaces.observations if getattr(method, "__func__", outermost) is outermost else None
