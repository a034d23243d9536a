"""Finding the neurons nearest to a pattern."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax


def sum_components(term: Callable[..., Array], weights: Array, *others: Array) -> Array:
    """Σₖ `term(weights[k], others[0][k], ...)`, as [neuron].

    A loop makes XLA work `others` out once. In a plain sum it does so for every neuron, ten times slower.
    """

    def add(total: Array, component: tuple[Array, ...]) -> tuple[Array, None]:
        return total + term(*component), None

    return lax.scan(add, jnp.zeros_like(weights[0]), (weights, *others), unroll=5)[0]


def squared_distances(weights: Array, pattern: Array) -> Array:
    """‖X − Wᵢ‖², as [neuron]."""
    return sum_components(lambda weight, value: (value - weight) ** 2, weights, pattern)


def least(values: Array) -> Array:
    """The minimum of values that are not negative. Their bits sort as they do, and integer minima vectorise."""
    bits = lax.bitcast_convert_type(values, f"int{8 * values.dtype.itemsize}")
    return lax.bitcast_convert_type(bits.min(), values.dtype)


def ties(values: Array, lowest: Array) -> Array:
    """Where `values` are at their minimum `lowest`, even if XLA computes them twice and rounds differently."""
    return values <= lowest * (1 + 4 * float(jnp.finfo(values.dtype).eps))


def first(mask: Array) -> Array:
    """The flat index of the first true entry, or the last index if there is none."""
    return jnp.where(mask.ravel(), jnp.arange(mask.size, dtype=jnp.int32), mask.size - 1).min()
