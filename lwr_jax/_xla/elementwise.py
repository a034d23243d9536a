"""Elementwise operations, less the parts that cost time and are not needed."""

import jax.numpy as jnp
from jax import Array


def clip_finite(limit: Array | float, values: Array) -> Array:
    """`jnp.clip(values, -limit, limit)` less its handling of NaN, which doubles its time on a CPU."""
    values = jnp.where(values < limit, values, limit)
    return jnp.where(values > -limit, values, -limit)
