"""Notice that the target has changed, so that what was learnt before does not hold the model back.

While the target stays put, the errors of new samples average to 0 in every unit. A unit where they do not
forgets faster. When many do not, the window of samples that are still worth rehearsing shrinks.

Along a path, successive errors agree whether or not the target has changed. There the stored rows tell: if
they keep fitting worse than when they were last rehearsed, the new samples contradict them. That holds
only while the stream returns to where it has been. One that sweeps along an input spoils rows in the same
way when units are scarce, and its model can tell old from new by that input.
"""

from typing import NamedTuple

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
# A stored row counts as half contradicted if its squared error has grown by about so many times the noise
# plus this fraction of the targets' squared spread.
TOLERANCE, NEGLIGIBLE = 4.0, 1e-3
# What each rehearsal takes off the sum of contradictions, and the sum at which the stored rows are outdated.
# Less notices a change sooner, and mistakes more disturbances for one.
SLACK, CONTRADICTED = 0.03, 12.0
# The weight of a sample in the trend, and the trend beyond which the stream is not returning.
TREND_RATE, ONE_SIDED = 0.0005, 0.4


class Change(NamedTuple):
    """What is known of the last change."""

    window: Array  # [] samples since then, judged by the units' biases
    contradiction: Array  # [output] see `compare`
    trend: Array  # [input] recent mean sign of a new sample less a stored one
    outdated_at: Array  # [] the store's clock when its rows were last found outdated

    def returning(self) -> Array:
        """[] Whether recent samples lie on both sides of the stored ones, along every input."""
        return jnp.abs(self.trend).max() < ONE_SIDED


def observe(bias: Array, z_score: Array, share: Array) -> Array:
    """The `bias` [output, unit] after a new sample's error of `z_score` [output], with its `share` [unit].

    It is a running sum, scaled so that its square is about 1 or less if the errors are noise.
    """
    return bias * (1 - BIAS_RATE * share)[None] + z_score[:, None] * (2 * BIAS_RATE**0.5 * share)[None]


def forgetting(bias: Array) -> Array:
    """[unit] What the `bias` [output, unit] adds to each unit's rate of forgetting."""
    return FORGETTING * jnp.maximum(jnp.square(bias).max(0) - BIASED, 0)


def after_new(change: Change, bias: Array, active: Array, counts: Array) -> Change:
    """The record after a sample, if it `counts` [], given the `bias` [output, unit] of the `active` units."""
    evidence = jnp.where(active[None], bias**2, 0).sum(1).max() / (active.sum(dtype=bias.dtype) + 4)
    window = change.window / (1 + counts * SHRINKING * jnp.maximum(evidence - CHANGING, 0)) + counts
    return change._replace(window=window)


def follow_trend(change: Change, gap: Array, counts: Array) -> Change:
    """The record after the `gap` [input] from a stored sample to a new one, if it `counts` []."""
    side = jnp.sign(gap).astype(change.trend.dtype)
    return change._replace(trend=change.trend + jnp.where(counts, TREND_RATE * (side - change.trend), 0))


def compare(change: Change, error: Array, earlier: Array, noise: Array, clock: Array) -> Change:
    """Add a rehearsed row to Page's cumulative sum. The test is paired, so the row's own noise cancels.

    Args:
        change: the record so far.
        error, earlier, noise: the row's error now and when it was last met, and the variance there, [output].
            An earlier error of 0 is unknown, and changes nothing.
        clock: [] of the store.

    Returns:
        The new record.
    """
    growth = (error**2 - earlier**2) / (error**2 + earlier**2 + TOLERANCE * noise)
    total = jnp.maximum(
        change.contradiction + jnp.where(change.returning() & (earlier != 0), growth - SLACK, 0), 0
    )
    kept = total.max() <= CONTRADICTED
    return change._replace(contradiction=kept * total, outdated_at=jnp.where(kept, change.outdated_at, clock))


def oldest(change: Change, clock: Array, mixed: Array) -> Array:
    """[] The greatest age of a row that is worth rehearsing. Biases count only if `mixed` []."""
    since = jnp.where(change.returning(), (clock - change.outdated_at).astype(jnp.float32), jnp.inf)
    return SHORTEST_WINDOW + jnp.minimum(since, jnp.where(mixed, change.window, jnp.inf))


def recency(window: Array) -> Array:
    """[] From 1 just after a change, to 0 once the `window` [] is long."""
    return 1 / (1 + jnp.square(window / RECENT))
