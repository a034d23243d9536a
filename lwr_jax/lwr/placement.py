"""Where units start, and how wide, given the inputs' bounds."""

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.errors import UsageError


def grid_side(units: int, inputs: int) -> int:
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
