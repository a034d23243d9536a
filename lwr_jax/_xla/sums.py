"""Sums in the forms that a CPU vectorises. No `dot` is used: on a GPU it would round to TF32."""

import functools
import operator
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu
from lwr_jax._xla.support import FUSION_EMITTERS

# A CPU unrolls a sum up to this long, and then vectorises it over units. The outer of two must be shorter.
LONGEST_INNER, LONGEST_OUTER = 10, 3
# Longer sums become a loop, unless it would stay scalar for want of units. Writing one out compiles slowly.
FEW_UNITS, LONGEST_WRITTEN_OUT = 32, 32


def contract(a: Array, b: Array) -> Array:
    """Σᵢ a[..., i, :] b[i]: the product along the axis before the units. `b` is [n, unit]."""
    b = jnp.moveaxis(b, 0, -2)
    (length, count), missing = b.shape[-2:], tuple(range(a.ndim - b.ndim))
    if not on_cpu() or (not FUSION_EMITTERS and length <= (LONGEST_INNER if a.ndim > 2 else LONGEST_OUTER)):
        return (a * jnp.expand_dims(b, missing)).sum(-2)
    written_out = length <= LONGEST_INNER or (count <= FEW_UNITS and length <= LONGEST_WRITTEN_OUT)
    if written_out and FUSION_EMITTERS:
        # This emitter leaves a sum scalar if another is nested in it.
        terms = (a[..., i, :] * jnp.expand_dims(b[..., i, :], missing) for i in range(length))
        return functools.reduce(operator.add, terms)

    def term(i: Array | int) -> Array:
        left, right = (
            lax.dynamic_index_in_dim(v, i, v.ndim - 2, False, allow_negative_indices=False) for v in (a, b)
        )
        return left * jnp.expand_dims(right, missing)

    return lax.fori_loop(1, length, lambda i, total: total + term(i), term(0), unroll=written_out)


def two_sums(a: Array, b: Array) -> tuple[Array, Array]:
    """The sums of two vectors. The older emitter vectorises them only together, and the newer only apart."""
    if FUSION_EMITTERS:
        return a.sum(), b.sum()
    zero = jnp.zeros((), a.dtype)
    return lax.reduce((a, b), (zero, zero), lambda x, y: (x[0] + y[0], x[1] + y[1]), (0,))


def sum_components(add: Callable[..., Array], weights: Array, *others: Array) -> Array:
    """Run `total = add(total, weights[k], others[0][k], ...)` over the components, from zeros [neuron].

    A loop makes XLA work `others` out once. In a plain sum it does so for every neuron, ten times slower.
    """
    zeros = jnp.zeros_like(weights[0])
    return lax.scan(lambda total, row: (add(total, *row), None), zeros, (weights, *others), unroll=5)[0]
