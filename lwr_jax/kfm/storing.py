"""Storing in one pass, which succeeds for as long as a neuron is free. `write` can stall in a crowded map."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.minima import argmin, least
from lwr_jax.compiling import fast_jit
from lwr_jax.errors import UsageError
from lwr_jax.kfm.memory import Config, State, as_pattern, fix, squared_distances
from lwr_jax.kfm.writing import Info, neighborhood
from lwr_jax.loops import when


class MapFullWarning(UserWarning):
    """Patterns were turned away because every neuron is fixed."""


def store(config: Config, state: State, pattern: ArrayLike) -> tuple[State, Info]:
    """Give `pattern` [component] to the nearest free neuron and fix it, unless a fixed one is within θl.

    The winner takes the pattern exactly. Its neighbours take one step of eq. 6, with δα = 1 and σ = σi, so
    that similar patterns come to lie side by side.

    Args:
        config, state: the memory's settings and its map.
        pattern: [component].

    Returns:
        The new map, and what happened to the pattern.
    """
    pattern = as_pattern(config, state, pattern, "pattern")
    distance = squared_distances(state.weights, pattern)
    finite = jnp.isfinite(least(distance))
    held = (state.fixed & (distance <= config.write_radius**2)).any()
    winner = argmin(jnp.where(state.fixed == held, distance, jnp.inf))
    new, full = finite & ~held, state.full

    def imprint(state: State) -> State:
        pull = state.plasticity * neighborhood(config, winner, config.initial_width, pattern.dtype)
        weights = state.weights + pull[None] * (pattern[:, None] - state.weights)
        return fix(config, state._replace(weights=weights.at[:, winner].set(pattern)), winner)

    return when(new & ~full, imprint, state), Info(winner, held | (new & ~full), new & full, ~finite)


def fit(config: Config, state: State, patterns: ArrayLike) -> tuple[State, Info]:
    """`store` each row of `patterns` [pattern, component], in order.

    Outside `jit`, this refuses NaN and infinity, and gives a `MapFullWarning` if a pattern found no room.

    Args:
        config, state: the memory's settings and its map.
        patterns: [pattern, component].

    Returns:
        The new map, and an `Info` whose fields are [pattern].
    """
    patterns = jnp.asarray(patterns, state.weights.dtype)
    if patterns.ndim != 2:
        raise UsageError(f"patterns must be [pattern, component]; got shape {patterns.shape}")
    state, info = _store_each(config.validated(), state, patterns)
    if not isinstance(info.full, jax.core.Tracer):
        if np.any(info.skipped):
            raise UsageError(f"patterns must be finite; row {np.argmax(info.skipped)} is not")
        if lost := np.count_nonzero(info.full):
            message = f"the map is full: {lost} of {len(patterns)} patterns were not stored"
            warnings.warn(f"{message}; give it more rows or columns", MapFullWarning, stacklevel=2)
    return state, info


@fast_jit
def _store_each(config: Config, state: State, patterns: Array) -> tuple[State, Info]:
    return lax.scan(lambda state, pattern: store(config, state, pattern), state, patterns)
