"""Sums in the forms that a CPU vectorises. No `dot` is used: on a GPU it would round to TF32."""

import functools
import operator
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.elementwise import computed_once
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
    written_out = length <= LONGEST_INNER or (count <= FEW_UNITS and length <= LONGEST_WRITTEN_OUT)
    # The newer CPU emitter leaves a sum scalar if another is nested in it, and a GPU stores the inner one.
    if (FUSION_EMITTERS and written_out) if on_cpu() else length <= LONGEST_OUTER:
        terms = (a[..., i, :] * jnp.expand_dims(b[..., i, :], missing) for i in range(length))
        return functools.reduce(operator.add, terms)
    # One unit gains nothing from a reduction, and each adds to the cost of calling the program.
    if not on_cpu() or (count > 1 and length <= (LONGEST_INNER if a.ndim > 2 else LONGEST_OUTER)):
        return (a * jnp.expand_dims(b, missing)).sum(-2)

    def term(i: Array | int) -> Array:
        left, right = (
            lax.dynamic_index_in_dim(v, i, v.ndim - 2, False, allow_negative_indices=False) for v in (a, b)
        )
        return left * jnp.expand_dims(right, missing)

    return lax.fori_loop(1, length, lambda i, total: total + term(i), term(0), unroll=written_out)


def contract_transposed(a: Array, b: Array) -> Array:
    """Σᵢ a[i] b[i], for `a` [n, m, unit] and `b` [n, unit]. The newer emitter would copy a transpose."""
    if on_cpu() and FUSION_EMITTERS and len(b) <= LONGEST_WRITTEN_OUT:
        return functools.reduce(operator.add, (a[i] * b[i][None] for i in range(len(b))))
    return contract(a.swapaxes(0, 1), b)


def add_outer(matrices: Array, left: Array, right: Array) -> Array:
    """`matrices` [m, n, unit] + `left` [m, unit] ⊗ `right` [n, unit], if that is finite."""
    left, right = computed_once((left, right))
    result = matrices + left[:, None] * right[None]
    if on_cpu() and FUSION_EMITTERS and result.shape[-1] <= FEW_UNITS:
        # So short a loop would be unrolled into scalar code. This makes it too long for that.
        largest = jnp.finfo(result.dtype).max
        return jnp.clip(result, -largest, largest)
    return result


def two_sums(a: Array, b: Array) -> tuple[Array, Array]:
    """The sums of two vectors. The older emitter vectorises them only together, and the newer only apart."""
    if FUSION_EMITTERS:
        return a.sum(), b.sum()
    zero = jnp.zeros((), a.dtype)
    return lax.reduce((a, b), (zero, zero), lambda x, y: (x[0] + y[0], x[1] + y[1]), (0,))


def softmax_mean(logits: Array, values: Array) -> Array:
    """`(jax.nn.softmax(logits) * values).sum()` of two vectors, in one pass that stores no weights."""

    def combine(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
        top = lax.max(a[0], b[0])
        left, right = lax.exp(a[0] - top), lax.exp(b[0] - top)
        return top, left * a[1] + right * b[1], left * a[2] + right * b[2]

    start = tuple(jnp.array(value, values.dtype) for value in (jnp.finfo(values.dtype).min, 0, 0))
    _, weighted, total = lax.reduce((logits, values, jnp.ones_like(values)), start, combine, (0,))
    return weighted / total


def sum_components(add: Callable[..., Array], weights: Array, *others: Array) -> Array:
    """Run `total = add(total, weights[k], others[0][k], ...)` over the components, from zeros [neuron].

    On a CPU, a loop makes XLA work `others` out once. In a plain sum it does so for every neuron, ten
    times slower.
    """
    zeros = jnp.zeros_like(weights[0])
    if not on_cpu():
        return jax.vmap(functools.partial(add, zeros))(weights, *others).sum(0)
    return lax.scan(lambda total, row: (add(total, *row), None), zeros, (weights, *others), unroll=5)[0]
