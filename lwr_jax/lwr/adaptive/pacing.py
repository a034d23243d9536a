"""Where rehearsal is needed: near new samples, and wherever a stored row has been forgotten.

Each new sample earns the units that it disturbs an allowance, which rehearsal then spends. Units that the
stream has left therefore come to rest. A stream that keeps reaching all units needs little rehearsal.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr import units

# A unit counts as visited for about this many new samples per unit of the model.
VISIT_MEMORY = 1.34
# With more than this fraction of the units visited, the stream is mixed.
MIXED = 0.48
# The rehearsals that a sample earns, and the most that a unit saves: per coefficient, or in a mixed stream.
EARNED, MOST_SAVED, MOST_SAVED_MIXED = 48.0, 12.0, 4.3
# Below this allowance a unit is at rest, unless a stored row's squared error is above so many variances.
AT_REST, FORGOTTEN = 0.1, 5.3


class Pace(NamedTuple):
    """How the stream has treated each unit lately."""

    visits: Array  # [unit] recent shares of new samples, at most 1
    allowance: Array  # [unit] rehearsals earned and not yet spent


def is_mixed(pace: Pace, active: Array) -> Array:
    """[] Whether new samples have lately reached most of the `active` [unit] units."""
    count = active.sum(dtype=pace.visits.dtype)
    return jnp.where(active, pace.visits, 0).sum() > MIXED * (count + 2)


def after_new(pace: Pace, active: Array, share: Array, weight: Array, mixed: Array, features: int) -> Pace:
    """Record a new sample.

    Args:
        pace, active: the record so far, and the slots in use [unit].
        share, weight: the sample's w / Σw [unit], and its weight [] from 0, which changes nothing, to 1.
        mixed: [] the stream is mixed.
        features: the coefficients of each unit.

    Returns:
        The new record.
    """
    visits = pace.visits * (1 - weight / (VISIT_MEMORY * active.sum(dtype=share.dtype) + 1)) + weight * share
    most = jnp.where(weight > 0, jnp.where(mixed, MOST_SAVED_MIXED, MOST_SAVED * features), jnp.inf)
    return Pace(jnp.minimum(visits, 1), jnp.minimum(pace.allowance + EARNED * share, most))


def rehearse(pace: Pace, share: Array, squared_error: Array) -> tuple[Pace, Array, Array]:
    """Decide on a stored row.

    Args:
        pace: the record so far.
        share, squared_error: the row's w / Σw [unit], and its e² over the expected variance [].

    Returns:
        The new record, whether to learn the row, and whether enough is left to settle a split there.
    """
    allowance = units.blend(pace.allowance, share)
    forgotten = (allowance <= AT_REST) & (squared_error > FORGOTTEN)
    due = (allowance > AT_REST) | forgotten
    left = jnp.maximum(pace.allowance + jnp.where(forgotten, EARNED, 0) * share - due * share, 0)
    return pace._replace(allowance=left), due, allowance > 2 * MOST_SAVED_MIXED
