"""Minima that vectorise. A CPU takes a minimum of floats one element at a time, but not one of integers."""

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu


def ordinals(values: Array, kind: str = "int") -> Array:
    """Integers in the same order as `values`, which are not negative: such floats order as their bits do."""
    return lax.bitcast_convert_type(jnp.abs(lax.stop_gradient(values)), f"{kind}{8 * values.dtype.itemsize}")


def least(values: Array) -> Array:
    """The minimum along the last axis of `values` that are not negative, without a gradient."""
    return lax.bitcast_convert_type(ordinals(values).min(-1), values.dtype)


def ties(values: Array) -> Array:
    """Where `values` are at their minimum, even if XLA computes them twice and rounds differently."""
    return values <= least(values) * (1 + 4 * float(jnp.finfo(values.dtype).eps))


def argmin(values: Array) -> Array:
    """The first index of the minimum. `jnp.argmin` does not vectorise on a CPU."""
    if not on_cpu():
        return values.argmin().astype(jnp.int32)
    last = len(values) - 1
    return jnp.where(ties(values), jnp.arange(last + 1, dtype=jnp.int32), last).min()


def smallest(values: Array, count: int) -> list[Array]:
    """Indices of the `count` smallest `values`, which are not negative, in order.

    The index replaces the lowest bits of each value, so one integer minimum finds each, and values
    that differ only in those bits go by index.
    """
    size, bits = len(values), ordinals(values, "uint")
    low_bits = (1 << (size - 1).bit_length()) - 1
    keys = (bits | low_bits) - low_bits + jnp.arange(size, dtype=bits.dtype)
    chosen = [keys.min()]
    for _ in range(min(count, size) - 1):
        # Keys already chosen wrap round to the largest numbers. A `where` here would not vectorise.
        floor = chosen[-1] + 1
        chosen.append((keys - floor).min() + floor)
    return [(key & low_bits).astype(jnp.int32) for key in chosen]
