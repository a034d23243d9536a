"""Control flow that skips work for one seed and keeps a fixed length for a batch of them.

One seed on a CPU core should branch. A batch on a GPU should not: a data-dependent loop there copies its
predicate to the host on every pass. The same code gets both, chosen by whether it is under `vmap`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.batching import hoist, unless_batched
from lwr_jax._xla.masking import masked

T = TypeVar("T")


def bounded_while(
    condition: Callable[[T], Array], body: Callable[[Array, T], T], state: T, limit: int, unroll: int = 1
) -> T:
    """Apply `body(i, state)` for i = 0, 1, ... while `condition(state)` holds, at most `limit` times.

    Unbatched, this is a `while_loop`. Under `vmap` it always takes `limit` passes, masking the finished,
    and `unroll` of them are compiled together. It cannot be differentiated in reverse mode.

    Args:
        condition: from the state to a boolean [].
        body: from the pass's number [] and the state to the next state.
        state: any pytree of arrays.
        limit, unroll: whole numbers, which cannot be traced.

    Returns:
        The last state.
    """
    test, test_constants = hoist(condition, state)
    advance, advance_constants = hoist(body, jnp.int32(0), state)

    def branching_loop(state: T, for_test: Any, for_advance: Any) -> T:
        return lax.while_loop(
            lambda carry: (carry[0] < limit) & test(for_test, carry[1]),
            lambda carry: (carry[0] + 1, advance(for_advance, *carry)),
            (jnp.int32(0), state),
        )[1]

    def masked_loop(state: T, for_test: Any, for_advance: Any) -> T:
        def masked_pass(state: T, i: Array) -> tuple[T, None]:
            return masked(test(for_test, state), lambda state: advance(for_advance, i, state), state), None

        return lax.scan(masked_pass, state, jnp.arange(limit, dtype=jnp.int32), unroll=unroll)[0]

    loop = unless_batched(branching_loop, masked_loop)
    return loop(state, test_constants, advance_constants)


def when(condition: Array, change: Callable[[T], T], state: T) -> T:
    """`change(state)` if `condition`, else `state`. Under `vmap` the change is made and then masked."""
    return lax.cond(condition, change, lambda state: state, state)


def with_row(array: Array, index: Array, row: Array) -> Array:
    """`array.at[index].set(row)` for an `index` [] known to be in range. Only the row is written."""
    return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)
