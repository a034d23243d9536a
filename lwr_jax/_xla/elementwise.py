"""Elementwise operations, less the work that is not needed."""

from typing import TypeVar

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu
from lwr_jax._xla.support import FUSION_EMITTERS

T = TypeVar("T")


def clip_finite(limit: Array | float, values: Array) -> Array:
    """`jnp.clip(values, -limit, limit)` less its handling of NaN, which doubles its time on a CPU."""
    values = jnp.where(values < limit, values, limit)
    return jnp.where(values > -limit, values, -limit)


def computed_once(value: T) -> T:
    """`value`, kept in memory. The newer CPU emitter would compute it again inside each of its users."""
    return lax.optimization_barrier(value) if FUSION_EMITTERS and on_cpu() else value


def worth_keeping(value: T) -> T | None:
    """`value` on a CPU. None on an accelerator, which computes it again sooner than it reads it back."""
    return value if on_cpu() else None


def after(value: Array, earlier: Array) -> Array:
    """`value`, but waiting for `earlier` [], which must not be below −1.

    The newer CPU emitter breaks up a loop's kernel if two reads of large arrays could run side by side.
    """
    return jnp.where(earlier < -1, 0, value) if on_cpu() and FUSION_EMITTERS else value


def unfused(value: T) -> T:
    """`value`, kept in memory on an accelerator, so that its users are not drawn into its kernel."""
    return value if on_cpu() else lax.optimization_barrier(value)


def read_ahead(value: T) -> T | None:
    """`value` on an accelerator, where it shares another result's pass over a large array. None on a CPU."""
    return None if on_cpu() else value


def not_hoisted(values: Array, counter: Array) -> Array:
    """`values`, but on an accelerator what a loop computes from them stays inside it, and is not read back.

    `counter` [] is the loop's own. The result differs from `values` by less than 1e-20.
    """
    return values if on_cpu() else values + 1e-30 * counter.astype(values.dtype)


def divided(values: Array, total: Array) -> Array:
    """`values / total`, for one total to many values. The newer CPU emitter divides them one at a time."""
    return values * (1 / total) if FUSION_EMITTERS and on_cpu() else values / total
