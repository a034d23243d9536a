"""Narrow the fields along an input whose effect is far finer than they are, such as the code of a batch.

No gradient at the fields' own width shows such detail. But the errors of rows that are close in that input
then agree, however far apart the rows are in the others.
"""

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.branches import skip_unless
from lwr_jax._xla.elementwise import computed_once
from lwr_jax.lwr import units
from lwr_jax.lwr.adaptive.rehearsal import Store
from lwr_jax.lwr.adaptive.state import relative_spread
from lwr_jax.lwr.model import State

# Rows are close in one input within the first figure, which is also the least width that fields narrow to.
# They are apart if the root mean square of their gaps is above the second. Both are in spreads.
CLOSE, APART = 0.06, 0.4
# What each sample takes off the sum of agreements, and the sum above which they are not put down to chance.
SLACK, CONVINCING = 0.04, 16.0
# The rise of log D that 1 of the excess buys. More finds detail sooner, and overshoots more.
NARROWING = 16.0
# Only one sample in this many is compared, until a sum is a third of the way to convincing.
STRIDE = 8
# An error below this, in spreads, has no vote.
SMALLEST = 0.03


def follow(state: State, x: Array, error: Array, share: Array, weight: Array, rate: float) -> State:
    """Add a new sample to Page's cumulative sum of agreements, and narrow its units if that is convincing.

    Args:
        state: the model.
        x, error: of the sample, [input] in the caller's units, and [output].
        share, weight: its w / Σw [unit], and its weight [] from 0, which changes nothing, to 1.
        rate: the part of the sum's excess that a sample spends on narrowing.

    Returns:
        The new model.
    """
    store, inverse, spread = (
        state.learner.store,
        state.learner.spread.inverse()[: len(x)],
        relative_spread(state),
    )
    error = jnp.where(jnp.abs(error) > SMALLEST * spread[len(x) :], error, 0)
    weight *= (rate > 0) & ((store.clock % STRIDE == 0) | (state.learner.detail.max() > CONVINCING / 3))

    def compare(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        total, metric = carry
        total = jnp.maximum(total + weight * (_agreement(store, x, error, inverse) - SLACK), 0)
        spent = weight * rate * jnp.maximum(total - CONVINCING, 0)
        wide = units.diagonals(metric) * jnp.square(CLOSE * spread[: len(x), None]) < 1
        factor = computed_once(1 + NARROWING / 2 * spent[:, None] * share[None] * wide)
        return total - spent, metric * (factor[:, None] * factor[None])

    total, metric = skip_unless(weight > 0, compare, (state.learner.detail, state.metric))
    return state._replace(metric=metric, learner=state.learner._replace(detail=total))


def _agreement(store: Store, x: Array, error: Array, inverse_spread: Array) -> Array:
    """[input] How far `error` agrees in sign with those of one block's rows that are close in that input."""
    block = lax.rem(store.block + 1, jnp.int32(len(store.rows)))
    rows, errors = (lax.dynamic_index_in_dim(array, block, 0, False) for array in (store.rows, store.error))
    gaps = jnp.square((rows[: len(x)] - x[:, None]) * inverse_spread[:, None]).astype(error.dtype)
    votes = computed_once(jnp.sign(errors * error[:, None]).sum(0) * (gaps.sum(0) > APART**2 * len(x)))
    close = jnp.where((gaps < CLOSE**2) & (inverse_spread[:, None] > 0), 1 - gaps / CLOSE**2, 0)
    return (close * votes[None]).sum(1) / (close.sum(1) + 1) / len(error) ** 0.5
