"""Every random number of a seed. Each depends only on the seed, the episode's number and the step."""

from typing import Any

import jax
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.types import Spaces

# Steps whose numbers are drawn together, which keeps the generator out of the step.
STEPS_DRAWN = 32
INITIAL_STREAM, TRAINING_STREAM, EVALUATION_STREAM = range(3)


def seed_key(seed: Array | int) -> Array:
    """The key from which a sweep derives all of a seed's draws."""
    return jax.random.key(seed, impl="threefry2x32")


def stream_key(seed: Array | int, stream: Array | int) -> Array:
    """The key of a seed's initial state, training or evaluation. An episode's is this with its number."""
    return jax.random.fold_in(seed_key(seed), stream)


def first_draws(agent: Agent, spaces: Spaces, episode_key: Array) -> tuple[Array, Any]:
    """The key of an episode's reset, and the noise of its first action."""
    noise = agent.noise(jax.random.fold_in(episode_key, 1), spaces, 1)
    return jax.random.fold_in(episode_key, 0), jax.tree.map(lambda draws: draws[0], noise)


def step_draws(agent: Agent, spaces: Spaces, episode_key: Array, first: Array) -> tuple[Array, Any]:
    """The task's keys and the agent's noise for `STEPS_DRAWN` steps from `first`, a multiple of that."""
    keys = jax.random.split(jax.random.fold_in(episode_key, first + 2), STEPS_DRAWN)
    return keys, agent.noise(jax.random.fold_in(episode_key, first + 3), spaces, STEPS_DRAWN)
