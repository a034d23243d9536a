"""A trained agent's frozen policy as an ordinary function."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax.agents.base import Agent
from lwr_jax.envs.boundary import checked_action
from lwr_jax.envs.types import Spaces
from lwr_jax.errors import UsageError

OBSERVATIONS_AT_ONCE = 512


def frozen_policy(agent: Agent, state: Any, spaces: Spaces, dtype: str, code: str) -> Callable[[Any], Any]:
    """Observation [..., n] to greedy action, as NumPy unless it is traced. `code` keys the compilation."""
    size, precise = len(spaces.observations.low), dtype == "float64"
    with jax.enable_x64(precise):
        agent = jax.device_put(agent)

    def act(observation: Any) -> Any:
        traced = isinstance(observation, jax.core.Tracer)
        observation = observation.astype(dtype) if traced else np.asarray(observation, dtype)
        if observation.shape[-1:] != (size,):
            raise UsageError(f"an observation must have shape (..., {size}); got {observation.shape}")
        if not (traced or np.isfinite(observation).all()):
            raise UsageError("an observation must be finite; got NaN or infinity")
        with jax.enable_x64(precise):
            action = _greedy(code, spaces.actions, agent, state, observation)
        return action if traced else np.asarray(action)[()]

    return act


@functools.partial(jax.jit, static_argnums=(0, 1))
def _greedy(code: str, actions: Any, agent: Agent, state: Any, observation: Array) -> Array:
    def choose(observation: Array) -> Array:
        return checked_action(agent.greedy(state, observation), actions)

    if observation.ndim == 1:
        return choose(observation)
    chosen = lax.map(choose, observation.reshape(-1, observation.shape[-1]), batch_size=OBSERVATIONS_AT_ONCE)
    return jnp.reshape(chosen, observation.shape[:-1] + chosen.shape[1:])
