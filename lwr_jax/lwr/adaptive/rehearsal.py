"""A bounded store of earlier samples, spread over everywhere that the stream has been.

Samples go to the blocks in turn, so each block is a thinned copy of the whole store, and a sample reads and
writes only one of them. There it crowds the rows near it, and replaces the most crowded.

Where the stream returns, that keeps the latest rows. A stream that moves on would erase its whole wake, so it
crowds each row by a random factor of the row's own. A few then survive however long it stays (priority
sampling).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.minima import least, smallest
from lwr_jax._xla.sums import contract
from lwr_jax.loops import with_row

SLOTS = 128
# The distance, in spreads, over which a sample crowds stored rows.
NEIGHBOURHOOD = 0.56
# The distance, beside their usual spacing, within which stored rows tell of the noise at an input.
NEAR = 0.15
# Multiples of this, modulo 2³², spread evenly, so every row is drawn equally often.
GOLDEN = 2654435769
# The squared distance of an empty slot, and the most that any other can have.
FAR = 1e18


class Store(NamedTuple):
    """Sample n goes to block n modulo the number of blocks."""

    rows: Array  # [block, column, slot] inputs and then targets, in the caller's units
    weight: Array  # [block, slot] 0 in an empty slot
    crowding: Array  # [block, slot] how many later samples have come near
    stored_at: Array  # [block, slot] the `clock` of each row
    error: Array  # [block, output, slot] each row's latest error in the model's coordinates, or 0 if unknown
    clock: Array  # [] counts the samples, modulo 2³²
    size: Array  # [] rows held
    block: Array  # [] where the latest sample went
    slot: Array  # []
    draws: Array  # [] counts the draws, modulo 2³²
    probe: Array  # [input] a recent sample, which each block is compared with before it is written
    probe_distance: Array  # [] the least squared distance found so far
    spacing: Array  # [] the usual distance from a new sample to the nearest stored one, in spreads


class Drawn(NamedTuple):
    """One stored row."""

    row: Array  # [column]
    weight: Array  # [] 0 if the store is empty
    age: Array  # [] the samples stored since
    error: Array  # [output]
    block: Array  # []
    slot: Array  # []


def empty(rows: int, inputs: int, columns: int, row_dtype: DTypeLike, dtype: DTypeLike) -> Store:
    """A store with room for at least `rows` rows of `columns` values, the first `inputs` of them inputs."""
    blocks, zero = -(-rows // SLOTS), jnp.zeros((), jnp.int32)
    marks = jnp.zeros((blocks, SLOTS), dtype)
    return Store(
        *(jnp.zeros((blocks, columns, SLOTS), row_dtype), marks, marks, marks.astype(jnp.uint32)),
        jnp.zeros((blocks, columns - inputs, SLOTS), dtype),
        *(zero.astype(jnp.uint32), zero, zero + blocks - 1, zero, zero.astype(jnp.uint32)),
        *(jnp.zeros(inputs, row_dtype), jnp.zeros((), dtype), jnp.zeros((), dtype)),
    )


def filled(store: Store, rows: np.ndarray, weights: np.ndarray, spacing: float) -> Store:
    """An empty `store` with `rows` [row, column] of `weights` [row] in it, and this `spacing`, in NumPy."""
    blocks, count = len(store.rows), len(rows)
    table, weight = (
        np.zeros(store.rows.shape, store.rows.dtype),
        np.zeros(store.weight.shape, store.weight.dtype),
    )
    slot, block = np.divmod(np.arange(count), blocks)
    table[block, :, slot], weight[block, slot] = rows, weights
    fields: dict[str, Any] = {"rows": table, "weight": weight, "size": np.int32(count)}
    fields |= {
        "block": np.int32(block[-1]),
        "slot": np.int32(slot[-1]),
        "spacing": weight.dtype.type(spacing),
    }
    return store._replace(**fields)


def stored_rows(store: Store) -> np.ndarray:
    """The rows in `store`, as [row, column]."""
    return np.moveaxis(np.asarray(store.rows), 1, 2)[np.asarray(store.weight) > 0]


def draw(store: Store, index: Array | int) -> Drawn:
    """The row of the `index`-th next draw. Add to the store's `draws` to move on to others."""
    turn = store.draws + jnp.asarray(index).astype(jnp.uint32)
    place = (_fraction(turn * jnp.uint32(GOLDEN)) * store.size.astype(jnp.float32)).astype(jnp.int32)
    slot, block = lax.div(place, jnp.int32(len(store.rows))), lax.rem(place, jnp.int32(len(store.rows)))
    row, weight, stored_at, error = (
        _entry(array, block, slot) for array in (store.rows, store.weight, store.stored_at, store.error)
    )
    return Drawn(row, weight, (store.clock - stored_at).astype(jnp.float32), error, block, slot)


def with_error(store: Store, block: Array, slot: Array, error: Array) -> Store:
    """`store` with this `error` [output] at one row."""
    return store._replace(error=_with_entry(store.error, block, slot, error))


def insert(
    store: Store, x: Array, error: Array, weight: Array, inverse_spread: Array, returning: Array
) -> Store:
    """Find a slot for a sample. `average_in` then writes its values.

    Args:
        store: the rows so far.
        x, error, weight: of the sample, [input], [output] and []. A weight of 0 changes nothing.
        inverse_spread: what distances are measured by, [input].
        returning: [] the stream keeps returning to where it has been.

    Returns:
        The new store.
    """
    blocks, new = len(store.rows), weight > 0
    block = jnp.where(new, lax.rem(store.block + 1, jnp.int32(blocks)), store.block)
    rows, weights, crowding, clocks = computed_once(
        [lax.dynamic_index_in_dim(a, block, 0, False) for a in store[:4]]
    )
    distance = jnp.where(new, _distances(rows, weights, x, inverse_spread), FAR) / NEIGHBOURHOOD**2
    frailty = _fraction(
        jnp.square(clocks + jnp.arange(1, SLOTS + 1, dtype=clocks.dtype)) * jnp.uint32(GOLDEN)
    )
    crowding += jnp.where(distance < 1e9, 1 / (1 + distance), 0) ** 2 * jnp.where(returning, 1, frailty)
    most_crowded = smallest(1 / (crowding + 1e-18), 1)[0]
    slot = jnp.where(store.size < blocks * SLOTS, store.size // blocks, most_crowded)
    slot = jnp.where(new, slot, store.slot)
    written = new & (jnp.arange(SLOTS) == slot)
    stored_at = jnp.where(new, store.clock, _entry(store.stored_at, block, slot))

    probe = jnp.where(new & (block == 0), x, store.probe)
    nearest = least(_distances(rows, weights, probe, inverse_spread))
    nearest = jnp.where(block == 0, nearest, jnp.minimum(nearest, store.probe_distance))
    rate = jnp.clip(1.5 * blocks / (store.size + 1 - blocks).astype(nearest.dtype), 0.06, 1)
    measured = new & (block == blocks - 1) & (nearest < 1e4)
    return store._replace(
        weight=with_row(store.weight, block, jnp.where(written, weight, weights)),
        crowding=with_row(store.crowding, block, jnp.where(written, 0, crowding)),
        stored_at=_with_entry(store.stored_at, block, slot, stored_at),
        error=_with_entry(store.error, block, slot, jnp.where(new, error, _entry(store.error, block, slot))),
        clock=store.clock + new,
        size=jnp.minimum(store.size + new, blocks * SLOTS),
        block=block,
        slot=slot,
        probe=probe,
        probe_distance=jnp.where(new, nearest, store.probe_distance),
        spacing=store.spacing + jnp.where(measured, rate * (jnp.sqrt(nearest) - store.spacing), 0),
    )


def average_in(store: Store, row: Array, rate: Array) -> Store:
    """Move the latest stored row toward `row` [column] by the fraction `rate` []."""
    old = _entry(store.rows, store.block, store.slot)
    mean = jnp.where(rate < 1, old + rate * (row - old), row)
    return store._replace(rows=_with_entry(store.rows, store.block, store.slot, mean))


def survey(store: Store, x: Array, inverse_spread: Array, largest: Array) -> tuple[Array, Array, Array]:
    """What the stored rows around an input say.

    Args:
        store: the rows.
        x, inverse_spread: the input, and what distances are measured by, [input].
        largest: [output] the most that a squared error counts for.

    Returns:
        The distance in spreads to the nearest row [], the sum of the nearness of the rows whose errors are
        known [], and the sum of their squared errors times that [output].
    """
    radius = NEAR**2 + 2 * store.spacing**2

    def compare(found: Any, block: Any) -> tuple[Any, None]:
        (nearest, count, squares), (rows, weights, errors) = found, block
        distance = computed_once(_distances(rows, weights, x, inverse_spread))
        near = jnp.where((errors != 0).any(0), (radius / (radius + distance)) ** 4, 0)
        squares += (jnp.minimum(errors**2, largest[:, None]) * near[None]).sum(1)
        return (jnp.minimum(nearest, least(distance)), count + near.sum(), squares), None

    start = jnp.full_like(radius, FAR), jnp.zeros_like(radius), jnp.zeros_like(largest)
    (nearest, count, squares), _ = lax.scan(compare, start, (store.rows, store.weight, store.error))
    return jnp.sqrt(nearest + 1e-30), count, squares


def _distances(rows: Array, weights: Array, x: Array, inverse_spread: Array) -> Array:
    """Squared, from `x` to each row of one block."""
    gaps = ((rows[: len(x)] - x[:, None]) * inverse_spread[:, None]).astype(weights.dtype)
    squared = contract(gaps, gaps)
    return jnp.where((weights > 0) & (squared < FAR), squared, FAR)


def _entry(array: Array, block: Array, slot: Array) -> Array:
    start = (block, *[jnp.int32(0)] * (array.ndim - 2), slot)
    entry = lax.dynamic_slice(array, start, (1, *array.shape[1:-1], 1), allow_negative_indices=False)
    return entry.reshape(array.shape[1:-1])


def _with_entry(array: Array, block: Array, slot: Array, value: Array) -> Array:
    start = (block, *[jnp.int32(0)] * (array.ndim - 2), slot)
    return lax.dynamic_update_slice(array, value[None, ..., None], start, allow_negative_indices=False)


def _fraction(bits: Array) -> Array:
    """From 32 bits to [0, 1), with so few digits that a product with a count stays below the count."""
    return (bits >> 10).astype(jnp.float32) / 2**22
