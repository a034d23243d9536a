"""Any registered gymnax environment as a task. Needs the `gymnax` extra."""

import dataclasses
import functools
import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Environment, Outcome, Spaces
from lwr_jax.envs.boundary import checked_spaces
from lwr_jax.errors import UsageError, unknown

Parameters = tuple[tuple[str, Any], ...]


class GymnaxState(NamedTuple):
    """gymnax's state and the clock."""

    inner: Any  # gymnax's own state
    steps: Array  # [] taken in this episode


class Gymnax(Environment, tag="gymnax"):
    """Observations are flattened. Build one with `Gymnax.make`, which takes gymnax's own step limit."""

    name: str = setting("MountainCar-v0", "the environment's name in gymnax")
    parameters: Parameters = setting(
        (), "gymnax's parameters and constructor arguments, as (name, value) pairs"
    )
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
        """The task for a registered gymnax environment.

        Args:
            name: its name in gymnax.
            low, high: the observations' range, for agents that need bounds where gymnax gives none.
            success: whether an episode succeeds when it has "terminated" or "survived".
            parameters: changes to its parameters, or arguments of its constructor.
        """
        limit = parameters.pop("max_steps_in_episode", None)
        changes = tuple(sorted((key, np.asarray(value).item()) for key, value in parameters.items()))
        limit = _load(name, changes)[1].max_steps_in_episode if limit is None else limit
        task = cls(name=name, parameters=changes, low=tuple(low), high=tuple(high), success=success)
        return task.replace(max_steps=limit).validated()

    def check(self) -> None:
        _ = self.spaces

    @property
    def spaces(self) -> Spaces:
        environment, parameters = _load(self.name, self.parameters)
        with jax.ensure_compile_time_eval():
            spaces = environment.observation_space(parameters), environment.action_space(parameters)
            own, actions = checked_spaces(spaces)
        box = Box(self.low or own.low, self.high or own.high)
        if not len(box.low) == len(box.high) == len(own.low):
            raise UsageError(f"low and high must each have {len(own.low)} values, one an observation")
        return Spaces(box, actions)

    def reset(self, key: Array) -> tuple[GymnaxState, Array]:
        environment, parameters = self._gymnax()
        observation, inner = environment.reset_env(key, parameters)
        return GymnaxState(jax.tree.map(_usual, inner), jnp.int32(0)), observation

    def step(self, state: GymnaxState, action: Array, key: Array) -> tuple[GymnaxState, Outcome]:
        environment, parameters = self._gymnax()
        action = jnp.reshape(action, environment.action_space(parameters).shape)
        # Unlike `step`, `step_env` does not reset, so its observation is the true last one.
        observation, inner, reward, ended, _ = environment.step_env(key, state.inner, action, parameters)
        inner = jax.tree.map(
            lambda new, old: jnp.asarray(new, old.dtype).reshape(old.shape), inner, state.inner
        )
        success, steps = ended if self.success == "terminated" else jnp.logical_not(ended), state.steps + 1
        return GymnaxState(inner, steps), Outcome(
            observation, reward, ended, self.out_of_time(steps), success
        )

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
        raise unknown("gymnax environment", name, gymnax.registered_envs)
    with jax.ensure_compile_time_eval():
        environment, parameters = gymnax.make(name)
        fields = [field.name for field in dataclasses.fields(parameters)]
        arguments = list(inspect.signature(type(environment)).parameters)
        for key, _ in changes:
            if key not in fields + arguments:
                raise unknown("parameter", key, fields + arguments)
        environment, parameters = gymnax.make(
            name, **{key: value for key, value in changes if key in arguments}
        )
    return environment, parameters.replace(**{key: value for key, value in changes if key in fields})


def _usual(leaf: Any) -> Array:
    """Python numbers and weak types would change type between a reset and a step."""
    dtype = jnp.result_type(leaf)
    return jnp.asarray(leaf, float if jnp.issubdtype(dtype, jnp.floating) else dtype)
