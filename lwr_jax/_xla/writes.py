"""Small writes to large arrays, in the form that each kind of device does best."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.kernels import on_cpu
from lwr_jax.loops import with_row


def step_row(rule: Callable[[Array, Array], Array], array: Array, index: Array, step: Array) -> Array:
    """`array.at[index].set(rule(array[index], step))`, for a `rule` that does nothing with a step of 0.

    `rule` must also take a leading axis on both. A CPU is faster over all rows than in finding one.
    """
    if on_cpu():
        return rule(array, jnp.where(jnp.arange(len(array))[:, None] == index, step[None], 0))
    return with_row(array, index, rule(array[index], step))


def add_at(array: Array, row: Array, columns: Array, amount: Array) -> Array:
    """`array.at[row, columns].add(amount)`. A scatter of many indices cannot be part of one CPU kernel."""
    if not on_cpu():
        return array.at[row, columns].add(amount)
    for column in columns:
        array = array.at[row, column].add(amount)
    return array
