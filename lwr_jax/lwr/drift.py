"""Notice that the whole target has slid along the inputs, as when a sensor drifts, and slide the model too.

Each unit sees few samples, so relearning takes long. All samples bear on a common shift.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

KEPT = 0.995
SIGNIFICANCE = 3.0
# A unit's vote counts again once this has worn off its last one, so a stream that lingers moves nothing.
RECENCY = 0.9


class Drift(NamedTuple):
    pull: Array  # [input] recent sum of the fall of ½e² with a common shift
    pull_variance: Array  # [input] its variance if errors were noise
    sensitivity: Array  # [] recent sum of the squared slope
    recent: Array  # [unit] how lately each unit has voted


def no_drift(inputs: int, capacity: int) -> Drift:
    return Drift(jnp.zeros(inputs), jnp.zeros(inputs), jnp.zeros(()), jnp.zeros(capacity))


def observe(drift: Drift, share: Array, trusted: Array, slope: Array, error: Array) -> Drift:
    """Record the blend's `error` [output] and `slope` [output, input]. Only `trusted` [unit] units vote."""
    say = (share * (1 - drift.recent) * trusted).sum()
    vote = -say * (error[:, None] * slope).sum(0)
    return Drift(
        pull=KEPT * drift.pull + vote,
        pull_variance=KEPT**2 * drift.pull_variance + vote**2,
        sensitivity=KEPT * drift.sensitivity + say * jnp.square(slope).sum(),
        recent=jnp.maximum(RECENCY * drift.recent, share),
    )


def shift(drift: Drift) -> Array:
    """The estimated shift [input], or 0 where it could be noise."""
    significant = drift.pull**2 > SIGNIFICANCE**2 * drift.pull_variance
    return jnp.where(significant, drift.pull / (drift.sensitivity + 1e-9), 0)
