"""Finding the neurons nearest to a pattern."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.minima import least


def sum_components(add: Callable[..., Array], weights: Array, *others: Array) -> Array:
    """Run `total = add(total, weights[k], others[0][k], ...)` over the components, from zeros [neuron].

    A loop makes XLA work `others` out once. In a plain sum it does so for every neuron, ten times slower.
    """

    zeros = jnp.zeros_like(weights[0])
    return lax.scan(lambda total, row: (add(total, *row), None), zeros, (weights, *others), unroll=5)[0]


def squared_distances(weights: Array, pattern: Array) -> Array:
    """‖X − Wᵢ‖², as [neuron]."""
    return sum_components(lambda total, weight, value: total + (value - weight) ** 2, weights, pattern)


def ties(values: Array) -> Array:
    """Where `values` are at their minimum, even if XLA computes them twice and rounds differently."""
    return values <= least(values) * (1 + 4 * float(jnp.finfo(values.dtype).eps))


def nearest(distances: Array) -> Array:
    """The first index of the minimum. `argmin` does not vectorise."""
    last = len(distances) - 1
    return jnp.where(ties(distances), jnp.arange(last + 1, dtype=jnp.int32), last).min()
