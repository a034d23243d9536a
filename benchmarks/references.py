"""Policies that are told the true task, for learnt ones to be measured against."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import Array, lax
from jax.scipy.ndimage import map_coordinates

from lwr_jax.envs import Box, Environment

Policy = Callable[[Array], Array]


def mean_return(
    task: Environment, policy: Callable[[Any, Array], Array], episodes: int
) -> Callable[[Any], Array]:
    """A compiled function from a state of `policy` to its mean return, always from the same starts."""

    def episode(state: Any, key: Array) -> Array:
        def step(carry: tuple[Any, Array, Array], key: Array) -> tuple[tuple[Any, Array, Array], Array]:
            world, observation, ended = carry
            world, outcome = task.step(world, policy(state, observation), key)
            return (world, outcome.observation, ended | outcome.terminated), jnp.where(
                ended, 0, outcome.reward
            )

        keys = jax.random.split(key, task.max_steps + 1)
        return lax.scan(step, (*task.reset(keys[0]), jnp.array(False)), keys[1:])[1].sum()

    keys = jax.random.split(jax.random.key(2**31), episodes)
    return jax.jit(lambda state: jax.vmap(episode, (None, 0))(state, keys).mean())


def dynamic_programming(
    task: Environment, box: Box | None = None, side: int = 161, draws: int = 16
) -> Policy:
    """Value iteration on a fine grid over `box`, for a task whose state is its two observations."""
    low, high = (box or task.spaces.observations).bounds("the reference")
    actions = task.spaces.actions
    choices = jnp.arange(actions) if isinstance(actions, int) else jnp.linspace(*actions.bounds("it"), 9)

    def outcomes(state: Array, key: Array) -> Any:
        step = jax.vmap(jax.vmap(lambda action, key: task.step(state, action, key)[1], (None, 0)), (0, None))
        return step(choices, jax.random.split(key, draws))

    def action_values(values: Array, seen: Any) -> Array:
        cells = [(seen.observation[..., i] - low[i]) / (high[i] - low[i]) * (side - 1) for i in range(2)]
        later = map_coordinates(values.reshape(side, side), cells, order=1, mode="nearest")
        return (seen.reward + ~seen.terminated * later).mean(-1)

    @jax.jit
    def solve() -> Array:
        grid = jnp.stack(jnp.meshgrid(*jnp.linspace(low, high, side).T, indexing="ij"), -1).reshape(-1, 2)
        seen = jax.vmap(outcomes)(grid, jax.random.split(jax.random.key(0), len(grid)))
        return lax.fori_loop(0, 160, lambda _, values: action_values(values, seen).max(-1), 0 * grid[:, 0])

    values, draws = solve(), 64
    return lambda observation: choices[
        action_values(values, outcomes(observation, jax.random.key(1))).argmax()
    ]


def regulator(task: Environment, costs: Any, effort: Any, trim: Any = 0.0, scale: Any = 1.0) -> Policy:
    """LQR with diagonal weights, about the action `trim` and the state 0. It observes `scale` × the state."""
    assert isinstance(task.spaces.actions, Box)
    key, size = jax.random.key(0), len(task.spaces.actions.low)
    rest, trim = jnp.zeros_like(task.reset(key)[0]), jnp.full(size, trim)
    jacobians = jax.jacobian(lambda state, action: task.step(state, action, key)[0], (0, 1))(rest, trim)
    a, b = (np.asarray(jacobian, float) for jacobian in jacobians)
    r = effort * np.eye(size)
    value = scipy.linalg.solve_discrete_are(a, b, np.diag(np.broadcast_to(costs, len(a))), r)
    gain = jnp.asarray(np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a))
    return lambda observation: trim - gain @ (observation / scale)
