"""Turn rows into samples. Successive rows that stay together are one sample, whatever the stream's rate."""

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.elementwise import after, computed_once
from lwr_jax.lwr.adaptive import change, rehearsal, spread
from lwr_jax.lwr.adaptive.state import AdaptiveState, column_scaling
from lwr_jax.lwr.model import Scaling, State

# Of rows that stay together, one in this many is still learnt, so that a change at one spot is followed.
STRIDE = 16
# The first rows are samples if they differ at all, since the spread rests on too few to judge them.
FIRST_ROWS = 32


def classify(learner: AdaptiveState, row: Array, weight: Array, resolution: float) -> tuple[Array, ...]:
    """Decide what a row is.

    Args:
        learner: its state before the row.
        row, weight: the inputs and then the targets [column], and [].
        resolution: the distance in spreads within which rows are together.

    Returns:
        The weight to learn it with, whether it begins a sample, and the rows since one began. All are [].
    """
    store, gap = learner.store, row - learner.anchor
    unscaled = (learner.spread.deviation == 0) | (store.size < FIRST_ROWS)
    moved = (jnp.square(gap * learner.spread.inverse()).sum() > resolution**2) | (unscaled & (gap != 0)).any()
    moved = (weight > 0) & (moved | (weight > 2 * store.weight[store.block, store.slot]))
    run = jnp.where(moved, 0, learner.run + (weight > 0))
    weight = jnp.where(run % STRIDE == 0, weight, 0)
    begins = (weight > 0) & (moved | learner.spread.warming_up())
    return computed_once((weight, begins, jnp.where(begins, 0, run)))


def remember(
    state: State, row: Array, error: Array, weight: Array, begins: Array, run: Array, draws: int
) -> State:
    """Store a row as a sample or average it into the latest one, and follow the spread.

    Args:
        state: the model.
        row, error, weight: [column], [output] and []. A weight of 0 changes nothing.
        begins, run: from `classify`.
        draws: how many stored rows have been drawn for this row.

    Returns:
        The new model.
    """
    inputs, learner, started = len(state.centers), state.learner, state.learner.store.size > 0
    other = computed_once(rehearsal.draw(learner.store, after(jnp.int32(draws), state.mass[0])).row)
    followed = spread.observe(learner.spread, row, other, begins & started)
    changed = change.follow_trend(learner.change, (row - other)[:inputs], begins & started)
    previous = jnp.where(started, learner.anchor, row)
    shift, scale = spread.follow(column_scaling(state), followed, row, previous, begins)
    stored_weight = after(jnp.where(begins, weight, 0), followed.deviation[0])
    store = rehearsal.insert(
        learner.store, row[:inputs], error, stored_weight, followed.inverse()[:inputs], changed.returning()
    )
    store = rehearsal.average_in(
        store, row, (weight > 0) / (jnp.minimum(run, 2 * STRIDE) + 1).astype(weight.dtype)
    )
    store = store._replace(draws=store.draws + (weight > 0) * jnp.uint32(draws + 1))
    return state._replace(
        inputs=Scaling(shift[:inputs], scale[:inputs]),
        targets=Scaling(shift[inputs:], scale[inputs:]),
        learner=learner._replace(
            spread=followed,
            change=changed,
            store=store,
            anchor=jnp.where(begins, row, learner.anchor),
            run=run,
        ),
    )
