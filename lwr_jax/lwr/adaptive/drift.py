"""Slide the units after a target that has slid along the inputs, as when a sensor drifts.

One unit sees few samples, so relearning takes long, but its neighbours' samples bear on the same shift. Each
unit keeps the Gauss–Newton estimate of a shift from the samples in a wide neighbourhood of its centre.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.sums import contract

# The radius of the neighbourhood, in spreads along each input. More is quicker, and less follows a bend.
RADIUS = 2.3
# The weight of a sample at its centre.
RATE = 0.034


class Drift(NamedTuple):
    """Recent sums over the samples near each unit."""

    descent: Array  # [input, unit] of the fall of ½e² with a shift
    sensitivity: Array  # [unit] of the squared slope


def follow(drift: Drift, gaps: Array, slope: Array, error: Array, weight: Array) -> tuple[Drift, Array]:
    """Record one sample.

    Args:
        drift: the record so far.
        gaps: d in spreads, [input, unit].
        slope, error: of the blend, [output, input] and [output].
        weight: [] from 0, which changes nothing, to 1.

    Returns:
        The new record, and each unit's shift [input, unit] times its nearness to the sample.
    """
    near = weight * jnp.maximum(1 - contract(gaps, gaps) / (RADIUS**2 * len(gaps)), 0) ** 2
    latest, kept = -(error[:, None] * slope).sum(0)[:, None] * near[None], 1 - RATE * near
    descent = kept[None] * drift.descent + latest
    sensitivity = kept * drift.sensitivity + near * jnp.square(slope).sum()
    return Drift(descent, sensitivity), descent * (near / (sensitivity + 1e-9))[None]
