"""The random draws that a sweep gives one seed, so that another implementation can be fed the same."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment
from lwr_jax.sweeps.draws import STEPS_DRAWN, TRAINING_STREAM, first_draws, step_draws, stream_key


@jax.jit
def _draws(task: Environment, agent: Agent, seed: Any, episode: Any) -> tuple[Any, Any]:
    key = jax.random.fold_in(stream_key(seed, TRAINING_STREAM), episode)
    reset_key, first = first_draws(agent, task.spaces, key)
    later = jax.vmap(lambda step: step_draws(agent, task.spaces, key, step)[1])(
        jnp.arange(0, task.max_steps, STEPS_DRAWN)
    )
    noise = jax.tree.map(lambda a, b: jnp.concatenate([a[None], b.reshape(-1, *a.shape)]), first, later)
    return task.reset(reset_key)[0], noise


def episode_draws(task: Environment, agent: Agent, seed: int, episodes: int) -> Iterator[tuple[Any, Any]]:
    """For each training episode, the task's start state and the agent's noise [action, ...], as NumPy."""
    for episode in range(episodes):
        yield jax.device_get(_draws(task, agent, jnp.uint32(seed), episode))
