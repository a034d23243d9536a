"""The paper's learning rule (step 6, eq. 6–9), and forgetting."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lwr_jax._xla.branches import call_if
from lwr_jax._xla.elementwise import clip_finite
from lwr_jax._xla.minima import argmin, least
from lwr_jax.kfm.memory import (
    Config,
    State,
    as_pattern,
    fix,
    semi_fix,
    squared_distances,
    squared_map_distances,
)
from lwr_jax.loops import bounded_while

# Pushing a neuron this many times farther away is far past `weight_limit`, yet cannot overflow.
FARTHEST = 1e12


class Info(NamedTuple):
    """What a write did."""

    neuron: Array  # [] the winner
    stored: Array  # [] that neuron is now fixed, and within θl of the pattern
    full: Array  # [] the pattern was turned away because every neuron is fixed
    skipped: Array  # [] the input was not finite, and changed nothing


class Approach(NamedTuple):
    """How far the passes of a write have got."""

    remaining: Array  # [neuron] the share of X − Wᵢ that is left
    squared_gap: Array  # [] from the winner to the pattern
    winner: Array  # []


def neighborhood(config: Config, winner: Array, width: ArrayLike, dtype: jnp.dtype) -> Array:
    """Eq. 7: h, as [neuron]."""
    return jnp.exp(squared_map_distances(config, winner, dtype) * (-0.5 / width**2))


def write(
    config: Config,
    state: State,
    pattern: ArrayLike,
    strength: ArrayLike = 1.0,
    distances: Array | None = None,
) -> tuple[State, Info]:
    """Step 6: move the map toward `pattern` [component], or away from it if `strength` (δ) is negative.

    If δ > 0 and the winner comes within θl in T passes, it is fixed. Eq. 6 moves each neuron along the line
    to the pattern, so the passes track only the share of X − Wᵢ that remains, and W is written once.

    Args:
        config, state: the memory's settings and its map.
        pattern: X, [component].
        strength: δ, [].
        distances: ‖X − Wᵢ‖² [neuron], if they are known already.

    Returns:
        The new map, and what happened to the pattern.
    """
    pattern = as_pattern(config, state, pattern, "pattern")
    strength = jnp.asarray(strength, pattern.dtype)
    initial = squared_distances(state.weights, pattern) if distances is None else distances
    finite = jnp.isfinite(least(initial)) & jnp.isfinite(strength)

    def approach(remaining: Array) -> Approach:
        distances = remaining**2 * initial
        return Approach(remaining, least(distances), argmin(distances))

    def too_far(so_far: Approach) -> Array:
        return finite & (so_far.squared_gap > config.write_radius**2)

    def one_pass(t: Array, so_far: Approach) -> Approach:
        elapsed = t.astype(pattern.dtype) / config.passes
        rate = config.write_rate * (1 - elapsed)
        width = config.initial_width * (config.final_width / config.initial_width) ** elapsed
        near = neighborhood(config, so_far.winner, width, pattern.dtype)
        return approach(
            clip_finite(FARTHEST, so_far.remaining * (1 - strength * rate * state.plasticity * near))
        )

    end = bounded_while(too_far, one_pass, approach(jnp.ones_like(initial)), config.passes, unroll=5)
    remaining, _, winner = end
    wanted = finite & (strength > 0)
    stored = wanted & ~too_far(end)
    info = Info(winner, stored, wanted & ~stored & state.full, ~finite)

    limit = jnp.maximum(config.weight_limit, jnp.abs(pattern).max())
    moved = clip_finite(limit, pattern[:, None] - remaining[None] * (pattern[:, None] - state.weights))
    state = state._replace(weights=jnp.where(remaining == 1, state.weights, moved))
    return call_if(stored, lambda state, neuron: fix(config, state, neuron), state, winner), info


def forget(config: Config, state: State, pattern: ArrayLike, strength: ArrayLike = 1.0) -> tuple[State, Info]:
    """Blank and free the neurons that hold `pattern`, then push the map away from it by eq. 6 with δ < 0.

    The paper's rule alone, which never touches a fixed neuron, is `write` with a negative strength.

    Args:
        config, state: the memory's settings and its map.
        pattern: [component].
        strength: [] the size of δ.

    Returns:
        The new map, and what happened to the pattern.
    """
    pattern = as_pattern(config, state, pattern, "pattern")
    holding = (squared_distances(state.weights, pattern) <= config.write_radius**2) & jnp.isfinite(strength)
    state = semi_fix(config, state, state.fixed & ~holding)
    state = state._replace(weights=jnp.where(holding, 0, state.weights))
    return write(config, state, pattern, -jnp.abs(strength))
