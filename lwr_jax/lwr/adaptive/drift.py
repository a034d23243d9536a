"""Notice that the target has slid along the inputs, as when a sensor drifts, and slide the units after it.

One unit sees few samples, so relearning takes long, but its neighbours' samples bear on the same shift. Each
unit keeps the Gauss–Newton estimate of a shift from the samples in a wide neighbourhood of its centre.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.sums import contract

# The radius of the neighbourhood, in spreads along each input. More is quicker, and less follows a bend.
RADIUS = 2.3
# The weight of a sample at its centre, and the z-score below which a shift is taken for noise.
RATE, SIGNIFICANCE = 0.017, 2.0


class Drift(NamedTuple):
    """Recent sums over the samples near each unit."""

    descent: Array  # [input, unit] of the fall of ½e² with a shift
    descent_variance: Array  # [input, unit] its variance if errors were noise
    sensitivity: Array  # [unit] of the squared slope


def follow(drift: Drift, gaps: Array, slope: Array, error: Array, weight: Array) -> tuple[Drift, Array]:
    """Record one sample.

    Args:
        drift: the record so far.
        gaps: d in spreads, [input, unit].
        slope, error: of the blend, [output, input] and [output].
        weight: [] from 0, which changes nothing, to 1.

    Returns:
        The new record, and each unit's significant shift [input, unit] times its nearness to the sample.
    """
    near = weight * jnp.maximum(1 - contract(gaps, gaps) / (RADIUS**2 * len(gaps)), 0) ** 2
    latest, kept = -(error[:, None] * slope).sum(0)[:, None] * near[None], 1 - RATE * near
    descent = kept[None] * drift.descent + latest
    variance = kept[None] ** 2 * drift.descent_variance + latest**2
    sensitivity = kept * drift.sensitivity + near * jnp.square(slope).sum()
    shift = jnp.where(
        descent**2 > SIGNIFICANCE**2 * variance, descent * (near / (sensitivity + 1e-9))[None], 0
    )
    return Drift(descent, variance, sensitivity), shift
