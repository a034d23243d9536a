"""Notice that the target has changed, so that what was learnt before does not hold the model back.

While the target stays put, the errors of new samples average to 0 in every unit. A unit where they do not
forgets faster. When many do not, the window of samples that are still worth rehearsing shrinks.
"""

import jax.numpy as jnp
from jax import Array

# The weight of a sample in a unit's bias. More notices a change sooner, but misses a small one.
BIAS_RATE = 0.2
# For each 1 by which its squared bias passes the first figure, a unit's rate of forgetting gains the second.
BIASED, FORGETTING = 4.0, 0.02
# For each 1 by which the units' mean squared bias passes the first, a sample cuts the window by the second.
CHANGING, SHRINKING = 0.92, 0.076
# The latest so many samples are rehearsed whatever the window.
SHORTEST_WINDOW = 100
# A change is half as recent after so many samples.
RECENT = 500.0


def observe(bias: Array, z_score: Array, share: Array) -> Array:
    """The `bias` [output, unit] after a new sample's error of `z_score` [output], with its `share` [unit].

    It is a running sum, scaled so that its square is about 1 or less if the errors are noise.
    """
    return bias * (1 - BIAS_RATE * share)[None] + z_score[:, None] * (2 * BIAS_RATE**0.5 * share)[None]


def forgetting(bias: Array) -> Array:
    """[unit] What the `bias` [output, unit] adds to each unit's rate of forgetting."""
    return FORGETTING * jnp.maximum(jnp.square(bias).max(0) - BIASED, 0)


def next_window(window: Array, bias: Array, active: Array) -> Array:
    """The `window` [] in samples, one sample later, given the `bias` [output, unit] of the `active` units."""
    evidence = jnp.where(active[None], bias**2, 0).sum(1).max() / (active.sum(dtype=bias.dtype) + 4)
    return window / (1 + SHRINKING * jnp.maximum(evidence - CHANGING, 0)) + 1


def recency(window: Array) -> Array:
    """[] From 1 just after a change, to 0 once the `window` [] is long."""
    return 1 / (1 + jnp.square(window / RECENT))
