"""Completing a pattern from any known part of it (eq. 1–3)."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lwr_jax._xla.elementwise import unfused
from lwr_jax._xla.minima import argmin, least, ties
from lwr_jax._xla.sums import sum_components
from lwr_jax.kfm.memory import Config, State, as_pattern

# A share such as 16/20 reaches a threshold of 0.8 however either was rounded.
ROUNDING = 1e-6


class Winners(NamedTuple):
    """The neurons that answer a query."""

    shares: Array  # [neuron] uᵢ / Σu among the winners, and 0 elsewhere
    similarity: Array  # [] the highest u; a kernel's is negative beyond its radius
    matched: Array  # [] a neuron reached the threshold; if not, the winners are only the nearest


class Recall(NamedTuple):
    """A completed pattern, and the neurons that gave it."""

    pattern: Array  # [component]
    winners: Winners


def compete(config: Config, state: State, query: ArrayLike, known: ArrayLike | None = None) -> Winners:
    """Eq. 1 and 2, and step 2(b). Components where the mask `known` is false play no part.

    Args:
        config, state: the memory's settings and its map.
        query: [component].
        known: [component] booleans; by default all are true.

    Returns:
        Each neuron's share of the answer, and how good the best match is.
    """
    query = as_pattern(config, state, query, "query")
    known = as_pattern(config, state, jnp.ones(len(query)) if known is None else known, "known", bool)
    if config.similarity == "share":
        tolerance = jnp.where(known, config.tolerance, -1).astype(query.dtype)
        scale = jnp.maximum(known.sum(dtype=query.dtype), 1)
        mismatch = scale - sum_components(_count_agreement, state.weights, query, tolerance)
    else:
        scale = jnp.asarray(config.tolerance**2, query.dtype)
        mismatch = sum_components(_add_squared_offset, state.weights, query, known)
    usable = jnp.ones((), bool)
    if config.fixed_only:
        usable = state.fixed.any()
        mismatch = jnp.where(state.fixed | ~usable, mismatch, jnp.inf)

    similarity, highest = 1 - mismatch * (1 / scale), 1 - least(mismatch) * (1 / scale)
    matched = (highest >= config.threshold - ROUNDING) & (highest > ROUNDING)
    if config.single_winner:
        shares = (jnp.arange(len(mismatch)) == argmin(mismatch)).astype(query.dtype)
    else:
        above = jnp.where(similarity >= config.threshold - ROUNDING, jnp.maximum(similarity, 0), 0)
        strength = jnp.where(matched, above, ties(mismatch).astype(query.dtype))
        shares = strength * (1 / strength.sum())
    return Winners(unfused(shares), highest, matched & usable)


def _count_agreement(total: Array, weight: Array, value: Array, tolerance: Array) -> Array:
    """g of eq. 2."""
    return jnp.where(jnp.abs(value - weight) < tolerance, total + 1, total)


def _add_squared_offset(total: Array, weight: Array, value: Array, known: Array) -> Array:
    return total + jnp.where(known, (value - weight) ** 2, 0)


def blend(weights: Array, winners: Winners) -> Array:
    """Eq. 3: the winners' weighted mean of `weights` [..., neuron]."""
    return (weights * jnp.broadcast_to(winners.shares, weights.shape)).sum(-1)


def recall(config: Config, state: State, query: ArrayLike, known: ArrayLike | None = None) -> Recall:
    """The whole pattern that the map associates with the `known` components of `query` [component].

    Args:
        config, state: the memory's settings and its map.
        query: [component]; its unknown components may hold anything finite.
        known: [component] booleans; by default all are true.

    Returns:
        The `pattern` [component], and the `winners` that it is the blend of.
    """
    winners = compete(config, state, query, known)
    return Recall(blend(state.weights, winners), winners)
