"""A branch that XLA cannot hoist work out of."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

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
