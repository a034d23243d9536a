"""Branches that skip work on a CPU."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.batching import hoist, unless_batched
from lwr_jax._xla.kernels import on_cpu
from lwr_jax.loops import bounded_while

T = TypeVar("T")


def call_if(condition: Array, change: Callable[[T, Array], T], state: T, index: Array) -> T:
    """`change(state, index)` if `condition`, else `state`, for an `index` that is not negative.

    It is a loop of at most one pass, which updates `state` in place where a conditional would copy it. The
    index is part of the loop's state, or XLA would compute what depends on it whether needed or not.
    """
    carry = (state, jnp.where(condition, index, -1))
    return bounded_while(
        lambda carry: carry[1] >= 0, lambda _, carry: (change(*carry), jnp.int32(-1)), carry, 1
    )[0]


def with_shortcut(exact: Callable[[], T], shortcut: Callable[[], tuple[T, Array]]) -> T:
    """`exact()`, or the result of `shortcut()`, which also says whether it holds, as it nearly always does.

    A CPU branches on that. A batch would compute both, so an accelerator computes only the first.
    """
    if not on_cpu():
        return exact()
    result, holds = shortcut()
    return lax.cond(holds, lambda: result, exact)


def skip_unless(needed: Array, change: Callable[[T], T], state: T) -> T:
    """`change(state)`, for a `change` that leaves `state` as it is unless `needed`.

    Unbatched, the work is skipped when it is not needed. Under `vmap` it is always done, and nothing is
    selected afterwards, so only what `change` writes is moved.
    """
    closed, constants = hoist(change, state)

    def skipping(needed: Array, state: T, constants: Any) -> T:
        return lax.cond(needed, lambda state: closed(constants, state), lambda state: state, state)

    return unless_batched(skipping, lambda _, state, constants: closed(constants, state))(
        needed, state, constants
    )
