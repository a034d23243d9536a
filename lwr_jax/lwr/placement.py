"""Where units start, and how wide, given the inputs' bounds."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lwr_jax.errors import UsageError


def checked_bounds(low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    """`low` and `high` as arrays [input]. Raises `UsageError` unless they are finite and in order."""
    low, high = jnp.asarray(low, float), jnp.asarray(high, float)
    if low.ndim != 1 or low.shape != high.shape or not len(low):
        raise UsageError(
            f"low and high must each give one bound per input; got shapes {low.shape}, {high.shape}"
        )
    known = not isinstance(low, jax.core.Tracer) and not isinstance(high, jax.core.Tracer)
    if known and not (np.isfinite([low, high]).all() and np.less_equal(low, high).all()):
        raise UsageError(f"low and high must be finite, with low at most high; got {low} and {high}")
    return low, high


def grid_side(units: int, inputs: int) -> int:
    """Units along each input of a grid. Raises `UsageError` if so many units make no grid."""
    side = round(units ** (1 / inputs))
    if side**inputs != units:
        below = int(units ** (1 / inputs))
        raise UsageError(
            f"units must be a whole number to the power {inputs} on a grid, "
            f"such as {below**inputs} or {(below + 1) ** inputs}; got {units}"
        )
    return side


def grid_centers(low: Array, high: Array, side: int) -> Array:
    """`side` units along each input, the outer ones on the bounds, as [input, side ** input]."""
    inputs = len(low)
    ticks = jnp.linspace(0, 1, side, dtype=low.dtype) if side > 1 else jnp.full(1, 0.5, low.dtype)
    fractions = jnp.stack(jnp.meshgrid(*[ticks] * inputs, indexing="ij")).reshape(inputs, -1)
    return low[:, None] + fractions * (high - low)[:, None]


def random_centers(key: Array, low: Array, high: Array, units: int) -> Array:
    """Uniform within the bounds, as [input, unit]."""
    return jax.random.uniform(key, (len(low), units), low.dtype, low[:, None], high[:, None])


def spacing(low: Array, high: Array, units: int) -> Array:
    """The distance between neighbours along each input if `units` stood on a grid."""
    extent = jnp.where(high > low, high - low, 1)
    return extent / max(units ** (1 / len(low)) - 1, 1)


def diagonal(values: Array, units: int) -> Array:
    """The same diagonal matrix for every unit, as [n, n, unit]."""
    return jnp.repeat(jnp.diag(values)[..., None], units, axis=-1)
