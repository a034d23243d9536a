"""What each local unit computes at an input (eq. 2–4).

Units lie on the last axis of every array, so that one vector instruction serves many of them, and sums
over input dimensions are unrolled at trace time. No `dot` is used: on a GPU it would round to TF32.
"""

import functools
import operator

import jax.numpy as jnp
from jax import Array

# Beyond this, w < 1e-26: nothing to any sum, and products of it would be denormal in float32.
FARTHEST = 120.0


def contract(a: Array, b: Array) -> Array:
    """Σᵢ a[..., i, :] b[i]: the product along the axis before the units. `b` is [n, unit]."""
    return functools.reduce(operator.add, (a[..., i, :] * b[i] for i in range(len(b))))


def offsets(centers: Array, x: Array) -> Array:
    """d = x − c, as [input, unit]."""
    return x[:, None] - centers


def squared_distances(metric: Array, offset: Array) -> Array:
    """dᵀDd of each unit. `metric` is [input, input, unit]."""
    return contract(contract(metric, offset), offset)


def activations(squared_distance: Array) -> Array:
    """Eq. 3: w = exp(−½ dᵀDd)."""
    return jnp.exp(-0.5 * jnp.minimum(squared_distance, FARTHEST))


def shares(squared_distance: Array) -> Array:
    """w / Σw of eq. 2. Measuring from the nearest unit keeps it exact where every w underflows."""
    weights = activations(squared_distance - squared_distance.min(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def features(offset: Array, slope_scale: Array) -> Array:
    """Eq. 4: x̃ = (d, 1), as [input + 1, unit], with each dᵢ multiplied by `slope_scale[i]`."""
    return jnp.concatenate([offset * slope_scale[:, None], jnp.ones_like(offset[:1])])


def local_predictions(coefficients: Array, feature: Array) -> Array:
    """Eq. 4: ŷₖ = x̃ᵀβ. `coefficients` is [..., input + 1, unit]."""
    return contract(coefficients, feature)
