"""How far each column of the rows spreads, and the coordinates that a model takes from that.

The spread is the running geometric mean of the gaps between a new row and a stored one. It needs no mean,
ignores equal values, and a wild value moves it little. It never stops following the rows, and sets the size
of whatever is new. The coordinates follow it only at first, since moving them moves every unit.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr.model import Scaling

# A column's coordinates are settled once it has varied for this many samples.
WARM_UP = 190.0
# The least weight of a new gap. More follows a change sooner, and gives a noisier spread.
LEAST_RATE = 0.0094
# No gap counts as more than e to this power times the spread, so that a distant region does not set it.
LARGEST_LOG_RATIO = 2.0
# The standard deviation of a normal or uniform column, over the geometric mean of its gaps.
DEVIATION_PER_GAP = 1.3
# The count of a column whose range is known, which no sample can outweigh.
KNOWN = 1e30


class Spread(NamedTuple):
    """Columns are the inputs and then the targets, in the caller's units."""

    deviation: Array  # [column] 0 while the column has been constant
    samples: Array  # [column] since the column first varied

    def warming_up(self) -> Array:
        """[] Whether the coordinates of any column are still moving."""
        return ((self.samples < WARM_UP) & (self.deviation > 0)).any()

    def inverse(self) -> Array:
        """[column] 1 / deviation, and 0 for a constant column."""
        return jnp.where(self.deviation > 0, 1 / jnp.where(self.deviation > 0, self.deviation, 1), 0)


def observe(spread: Spread, row: Array, other: Array, counts: Array) -> Spread:
    """The spread after the gap between `row` and `other` [column], unless `counts` [] is false."""
    gap, (deviation, count) = DEVIATION_PER_GAP * jnp.abs(row - other), spread
    rate = jnp.where(count < KNOWN, jnp.maximum(2 / (count + 2), LEAST_RATE), 0)
    log_ratio = jnp.clip(jnp.log((gap * spread.inverse()).astype(count.dtype)), -80, LARGEST_LOG_RATIO)
    followed = jnp.where(deviation > 0, deviation * jnp.exp(rate * log_ratio), gap)
    deviation = jnp.where(counts & (gap > 0), followed, deviation)
    return Spread(deviation, count + (counts & (deviation > 0)))


def follow(scaling: Scaling, spread: Spread, row: Array, previous: Array, counts: Array) -> Scaling:
    """Move the coordinates of the columns that are warming up.

    The shift only keeps values small. It moves when two rows running lie far to one side of it.

    Args:
        scaling, spread: of all columns.
        row, previous: the latest two samples, [column].
        counts: [] false to change nothing.

    Returns:
        The new scaling.
    """
    moving = counts & (spread.samples < WARM_UP)
    median = jnp.clip(scaling.shift, jnp.minimum(row, previous), jnp.maximum(row, previous))
    astray = (jnp.abs(median - scaling.shift) > 30 * spread.deviation) | (spread.samples < 3)
    return Scaling(
        jnp.where(moving & astray, median, scaling.shift), jnp.where(moving, spread.deviation, scaling.scale)
    )
