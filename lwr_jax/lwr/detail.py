"""Find an input along which the errors have detail much finer than the fields.

A column that takes few values, or marks the batch that a row came from, can matter in a way that no gradient
at the fields' own width shows. Errors are averaged in narrow bins of each input. If a bin foretells the next
error in it better than its neighbours do, fields should narrow along that input.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.lwr import units

BINS = 256
BINS_A_DEVIATION = 48
BIN_KEPT = 0.9
SCORE_KEPT = 0.9995
# The z-score by which one input must lead all others. Errors that repeat whole rows favour none.
LEAD = 3.5
# Fields narrow until they are about one bin wide.
FINEST_METRIC = float(BINS_A_DEVIATION**2)


class Detail(NamedTuple):
    totals: Array  # [input, bin] recent sum of errors; bins wrap round
    counts: Array  # [input, bin]
    last: Array  # [input] the latest input
    score: Array  # [input]
    score_variance: Array  # [input] its variance if errors were noise


def no_detail(inputs: int) -> Detail:
    bins, zeros = jnp.zeros((inputs, BINS)), jnp.zeros(inputs)
    return Detail(bins, bins, zeros, zeros, zeros)


def observe(detail: Detail, x: Array, surprise: Array) -> Detail:
    """Record the error at the standardised input `x`, in standard deviations of the noise."""
    surprise = jnp.clip(surprise, -2, 2)
    own_bin, last_bin = (jnp.floor(v * BINS_A_DEVIATION).astype(jnp.int32) for v in (x, detail.last))
    place = (own_bin[:, None] + 1 - jnp.arange(BINS, dtype=jnp.int32)) & (BINS - 1)
    own = place == 1
    means = detail.totals / (detail.counts + 2)
    forecast = jnp.where(own, means, jnp.where(place < 3, -0.5 * means, 0)).sum(-1)
    # Successive errors of a slow signal agree for other reasons.
    agreement = jnp.where(own_bin != last_bin, surprise * forecast, 0)
    return Detail(
        totals=jnp.where(own, BIN_KEPT * detail.totals + surprise, detail.totals),
        counts=jnp.where(own, BIN_KEPT * detail.counts + 1, detail.counts),
        last=x,
        score=SCORE_KEPT * detail.score + agreement,
        score_variance=SCORE_KEPT**2 * detail.score_variance + agreement**2,
    )


def detailed(detail: Detail) -> Array:
    """[input] True for at most one input."""
    z = detail.score * lax.rsqrt(detail.score_variance + 1)
    return z > LEAD + jnp.maximum(jnp.where(z == z.max(), 0, z).max(), 0)


def sharpen(metric: Array, inputs: Array, rate: float) -> Array:
    """Narrow every field by the fraction `rate` along the `inputs` [input] that are True."""
    factor = jnp.where(inputs[:, None] & (units.diagonals(metric) < FINEST_METRIC), 1 + rate, 1)
    return metric * (factor[:, None] * factor)
