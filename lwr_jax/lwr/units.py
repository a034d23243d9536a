"""What each local unit computes at an input (eq. 2–4).

Units lie on the last axis of every array, so that one vector instruction serves many of them.
"""

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.elementwise import divided
from lwr_jax._xla.minima import least
from lwr_jax._xla.sums import contract

# Beyond this, w < 1e-26: nothing to any sum, and products of it would be denormal in float32.
FARTHEST = 120.0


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
    return divided(weights, weights.sum(-1, keepdims=True))


def features(offset: Array, slope_scale: Array) -> Array:
    """Eq. 4: x̃ = (d, 1), as [input + 1, unit], with each dᵢ multiplied by `slope_scale[i]`."""
    return jnp.concatenate([offset * slope_scale[:, None], jnp.ones_like(offset[:1])])


def local_predictions(coefficients: Array, feature: Array) -> Array:
    """Eq. 4: ŷₖ = x̃ᵀβ. `coefficients` is [..., input + 1, unit]."""
    return contract(coefficients, feature)


def blend(local: Array, share: Array) -> Array:
    """Eq. 2: ŷ, from the units' predictions `local` [..., unit] and their shares w / Σw [unit]."""
    return (local * jnp.broadcast_to(share, local.shape)).sum(-1)
