"""Sums in the forms that a CPU vectorises. No `dot` is used: on a GPU it would round to TF32."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu

# A CPU unrolls a sum up to this long, and then vectorises it over units. The outer of two must be shorter.
LONGEST_INNER, LONGEST_OUTER = 10, 3
# Longer sums become a loop, unless it would stay scalar for want of units. Writing one out compiles slowly.
FEW_UNITS, LONGEST_WRITTEN_OUT = 32, 32


def contract(a: Array, b: Array) -> Array:
    """Σᵢ a[..., i, :] b[i]: the product along the axis before the units. `b` is [n, unit]."""
    b = jnp.moveaxis(b, 0, -2)
    length, count = b.shape[-2:]
    if not on_cpu() or length <= (LONGEST_INNER if a.ndim > 2 else LONGEST_OUTER):
        return (a * jnp.expand_dims(b, tuple(range(a.ndim - b.ndim)))).sum(-2)

    def term(i: Array | int) -> Array:
        left, right = (
            lax.dynamic_index_in_dim(v, i, v.ndim - 2, False, allow_negative_indices=False) for v in (a, b)
        )
        return left * right

    written_out = length <= LONGEST_INNER or (count <= FEW_UNITS and length <= LONGEST_WRITTEN_OUT)
    return lax.fori_loop(1, length, lambda i, total: total + term(i), term(0), unroll=written_out)


def weighted_mean(values: Array, weights: Array) -> Array:
    """Σ w v / Σ w of two vectors. Both sums share a loop: alone, Σ w compiles to scalar additions."""
    zero = jnp.zeros((), weights.dtype)
    sums = lax.reduce(
        (weights * values, weights), (zero, zero), lambda a, b: (a[0] + b[0], a[1] + b[1]), (0,)
    )
    return jnp.divide(*sums)


def sum_components(add: Callable[..., Array], weights: Array, *others: Array) -> Array:
    """Run `total = add(total, weights[k], others[0][k], ...)` over the components, from zeros [neuron].

    A loop makes XLA work `others` out once. In a plain sum it does so for every neuron, ten times slower.
    """
    zeros = jnp.zeros_like(weights[0])
    return lax.scan(lambda total, row: (add(total, *row), None), zeros, (weights, *others), unroll=5)[0]
