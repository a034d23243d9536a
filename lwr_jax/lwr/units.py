"""What each local unit computes at an input (eq. 2–4).

Units lie on the last axis of every array, so that one vector instruction serves many of them. No `dot` is
used: on a GPU it would round to TF32.
"""

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.compiling import on_cpu
from lwr_jax.minima import least

# Beyond this, w < 1e-26: nothing to any sum, and products of it would be denormal in float32.
FARTHEST = 120.0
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


def offsets(centers: Array, x: Array) -> Array:
    """d = x − c, as [input, unit]."""
    return x[:, None] - centers


def squared_distances(metric: Array, offset: Array) -> Array:
    """dᵀDd of each unit. `metric` is [input, input, unit]."""
    return contract(contract(metric, offset), offset)


def masked(squared_distance: Array, active: Array) -> Array:
    """Put empty slots beyond every unit."""
    return jnp.where(active, squared_distance, jnp.finfo(squared_distance.dtype).max / 2)


def diagonals(matrices: Array) -> Array:
    """[n, n, unit] to [n, unit]."""
    return matrices.reshape(-1, matrices.shape[-1])[:: len(matrices) + 1]


def activations(squared_distance: Array) -> Array:
    """Eq. 3: w = exp(−½ dᵀDd)."""
    return jnp.exp(-0.5 * jnp.minimum(squared_distance, FARTHEST))


def shares(squared_distance: Array) -> Array:
    """w / Σw of eq. 2. Measuring from the nearest unit keeps it exact where every w underflows."""
    weights = activations(squared_distance - least(squared_distance)[..., None])
    return weights / weights.sum(-1, keepdims=True)


def features(offset: Array, slope_scale: Array) -> Array:
    """Eq. 4: x̃ = (d, 1), as [input + 1, unit], with each dᵢ multiplied by `slope_scale[i]`."""
    return jnp.concatenate([offset * slope_scale[:, None], jnp.ones_like(offset[:1])])


def local_predictions(coefficients: Array, feature: Array) -> Array:
    """Eq. 4: ŷₖ = x̃ᵀβ. `coefficients` is [..., input + 1, unit]."""
    return contract(coefficients, feature)
