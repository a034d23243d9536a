"""Any registered gymnax environment as a task. Needs the `gymnax` extra."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.errors import UsageError

UNBOUNDED = 1e30  # gymnax writes the largest float32 for a missing bound

Parameters = tuple[tuple[str, Any], ...]


class GymnaxState(NamedTuple):
    inner: Any  # gymnax's own state
    steps: Array  # [] taken in this episode


class Gymnax(Environment):
    """Observations are flattened. Build one with `Gymnax.make`, which takes gymnax's own step limit."""

    name: str = setting("MountainCar-v0", "the environment's name in gymnax")
    parameters: Parameters = setting((), "changes to gymnax's parameters, as (name, value) pairs")
    low: tuple[float, ...] = setting((), "lower ends of the observations, in place of gymnax's")
    high: tuple[float, ...] = setting((), "upper ends of the observations, in place of gymnax's")
    success: str = setting("terminated", "the ending that counts as one", choices=("terminated", "survived"))

    @classmethod
    def make(
        cls,
        name: str,
        low: Sequence[float] = (),
        high: Sequence[float] = (),
        success: str = "terminated",
        **parameters: float,
    ) -> Self:
        """`low` and `high` say where agents place their units, and are needed where gymnax has no bounds."""
        limit = parameters.pop("max_steps_in_episode", _load(name, ())[1].max_steps_in_episode)
        changes = tuple(sorted((key, np.asarray(value).item()) for key, value in parameters.items()))
        task = cls(name=name, parameters=changes, low=tuple(low), high=tuple(high), success=success)
        return task.replace(max_steps=limit).validated()

    def check(self) -> None:
        _ = self.spaces

    @property
    def spaces(self) -> Spaces:
        environment, parameters = _load(self.name, self.parameters)
        with jax.ensure_compile_time_eval():
            own, actions = (
                _box(environment.observation_space(parameters)),
                environment.action_space(parameters),
            )
            actions = int(actions.n) if hasattr(actions, "n") else _box(actions)
        box = Box(self.low or own.low, self.high or own.high)
        if not len(box.low) == len(box.high) == len(own.low):
            raise UsageError(f"low and high must each have {len(own.low)} values, one an observation")
        if not all(-UNBOUNDED < low < high < UNBOUNDED for low, high in zip(*box, strict=True)):
            raise UsageError(f"{self.name} needs finite ranges for its observations: give low, below high")
        return Spaces(box, actions)

    def reset(self, key: Array) -> tuple[GymnaxState, Array]:
        environment, parameters = self._gymnax()
        observation, inner = environment.reset_env(key, parameters)
        inner = jax.tree.map(lambda leaf: jnp.asarray(leaf, _usual(leaf)), inner)
        return GymnaxState(inner, jnp.int32(0)), jnp.asarray(observation, float).ravel()

    def step(self, state: GymnaxState, action: Array, key: Array) -> tuple[GymnaxState, Outcome]:
        environment, parameters = self._gymnax()
        action = jnp.reshape(action, environment.action_space(parameters).shape)
        # Unlike `step`, `step_env` does not reset, so its observation is the true last one.
        observation, inner, reward, ended, _ = environment.step_env(key, state.inner, action, parameters)
        inner = jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype).reshape(old.shape), inner, state.inner
        )
        ended, steps = jnp.asarray(ended, bool).reshape(()), state.steps + 1
        outcome = Outcome(
            observation=jnp.asarray(observation, float).ravel(),
            reward=jnp.asarray(reward, float).reshape(()),
            terminated=ended,
            truncated=self.out_of_time(steps),
            success=ended if self.success == "terminated" else ~ended,
        )
        return GymnaxState(inner, steps), outcome

    def _gymnax(self) -> tuple[Any, Any]:
        environment, parameters = _load(self.name, self.parameters)
        return environment, parameters.replace(max_steps_in_episode=self.max_steps)


@functools.cache
def _load(name: str, changes: Parameters) -> tuple[Any, Any]:
    try:
        import gymnax
    except ImportError as error:
        raise UsageError(f"gymnax tasks need the gymnax extra, lwr-jax[gymnax]: {error}") from error
    if name not in gymnax.registered_envs:
        raise UsageError(f"unknown gymnax environment {name!r}; allowed: {', '.join(gymnax.registered_envs)}")
    with jax.ensure_compile_time_eval():
        environment, parameters = gymnax.make(name)
    allowed = [field.name for field in dataclasses.fields(parameters)]
    for key, _ in changes:
        if key not in allowed:
            raise UsageError(f"unknown parameter {key!r} of {name}; allowed: {', '.join(allowed)}")
    return environment, parameters.replace(**dict(changes))


def _box(space: Any) -> Box:
    if not hasattr(space, "low"):
        raise UsageError(f"gymnax's {type(space).__name__} space is not supported here; it must be a Box")
    ends = (np.broadcast_to(np.asarray(end, float), space.shape) for end in (space.low, space.high))
    return Box(*(tuple(end.ravel().tolist()) for end in ends))


def _usual(leaf: Any) -> Any:
    """Python numbers and weak types would change type between a reset and a step."""
    dtype = jnp.result_type(leaf)
    return jnp.result_type(float) if jnp.issubdtype(dtype, jnp.floating) else dtype
