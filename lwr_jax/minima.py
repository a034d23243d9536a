"""Minima that vectorise. A CPU takes a minimum of floats one element at a time, but not one of integers."""

import jax.numpy as jnp
from jax import Array, lax


def ordinals(values: Array, kind: str = "int") -> Array:
    """Integers in the same order as `values`, which are not negative: such floats order as their bits do."""
    return lax.bitcast_convert_type(jnp.abs(lax.stop_gradient(values)), f"{kind}{8 * values.dtype.itemsize}")


def least(values: Array) -> Array:
    """The minimum along the last axis of `values` that are not negative, without a gradient."""
    return lax.bitcast_convert_type(ordinals(values).min(-1), values.dtype)
