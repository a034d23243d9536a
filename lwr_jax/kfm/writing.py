"""The paper's learning rule (step 6, eq. 6–9), and forgetting."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lwr_jax.kfm.memory import Config, State, as_pattern, fix, map_offsets, semi_fix
from lwr_jax.kfm.search import first, least, squared_distances, ties
from lwr_jax.loops import bounded_while, when

# Pushing a neuron this many times farther away is far past `weight_limit`, yet cannot overflow.
FARTHEST = 1e12


class Info(NamedTuple):
    neuron: Array  # [] the winner
    stored: Array  # [] that neuron is now fixed, and within θl of the pattern
    full: Array  # [] the pattern was turned away because every neuron is fixed
    skipped: Array  # [] the input was not finite, and changed nothing


class _Passes(NamedTuple):
    remaining: Array  # [row, column] the share of X − Wᵢ that is left
    distance: Array  # [row, column] ‖X − Wᵢ‖²
    lowest: Array  # [] the winner's distance


def neighborhood(config: Config, winner: Array, width: ArrayLike, dtype: jnp.dtype) -> Array:
    """Eq. 7: h, as [row, column]. It is a product of a factor for the row and one for the column."""
    down, across = (jnp.exp(-0.5 * (offset / width) ** 2) for offset in map_offsets(config, winner, dtype))
    return down[:, None] * across


def write(config: Config, state: State, pattern: ArrayLike, strength: ArrayLike = 1.0) -> tuple[State, Info]:
    """Step 6: move the map toward `pattern` [component], or away from it if `strength` (δ) is negative.

    If δ > 0 and the winner comes within θl in T passes, it is fixed. Eq. 6 moves each neuron along the line
    to the pattern, so the passes track one number a neuron and the weights are written once.
    """
    pattern = as_pattern(state, pattern, "pattern")
    strength = jnp.asarray(strength, pattern.dtype)
    initial = squared_distances(state.weights, pattern).reshape(config.rows, config.columns)
    plasticity = state.plasticity.reshape(initial.shape)
    start = _Passes(jnp.ones_like(initial), initial, least(initial))
    finite = jnp.isfinite(start.lowest) & jnp.isfinite(strength)

    def too_far(passes: _Passes) -> Array:
        return finite & (passes.lowest > config.write_radius**2)

    def one_pass(t: Array, passes: _Passes) -> _Passes:
        elapsed = t.astype(pattern.dtype) / config.passes
        rate = config.write_rate * (1 - elapsed)
        width = config.initial_width * (config.final_width / config.initial_width) ** elapsed
        near = neighborhood(config, first(ties(passes.distance, passes.lowest)), width, pattern.dtype)
        remaining = passes.remaining * (1 - strength * rate * plasticity * near)
        remaining = jnp.clip(remaining, -FARTHEST, FARTHEST)
        distance = remaining**2 * initial
        return _Passes(remaining, distance, least(distance))

    end = bounded_while(too_far, one_pass, start, config.passes)
    winner = first(ties(end.distance, end.lowest))
    wanted = finite & (strength > 0)
    stored = wanted & ~too_far(end)
    info = Info(winner, stored, wanted & ~stored & state.full, ~finite)

    remaining = end.remaining.ravel()
    limit = jnp.maximum(config.weight_limit, jnp.abs(pattern).max())
    moved = jnp.clip(pattern[:, None] - remaining * (pattern[:, None] - state.weights), -limit, limit)
    state = state._replace(weights=jnp.where(remaining == 1, state.weights, moved))
    return when(stored, lambda state: fix(config, state, winner), state), info


def forget(config: Config, state: State, pattern: ArrayLike, strength: ArrayLike = 1.0) -> tuple[State, Info]:
    """Blank and free the neurons that hold `pattern`, then push the map away from it by eq. 6 with δ < 0.

    The paper's rule alone, which never touches a fixed neuron, is `write` with a negative strength.
    """
    pattern = as_pattern(state, pattern, "pattern")
    holding = (squared_distances(state.weights, pattern) <= config.write_radius**2) & jnp.isfinite(strength)
    state = semi_fix(config, state, state.fixed & ~holding)
    state = state._replace(weights=jnp.where(holding, 0, state.weights))
    return write(config, state, pattern, -jnp.abs(strength))
