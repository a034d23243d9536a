"""Small writes to large arrays, in the form that each kind of device does best."""

from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.kernels import on_cpu
from lwr_jax.loops import with_row


def step_row(rule: Callable[[Array, Array], Array], array: Array, index: Array, step: Array) -> Array:
    """`array.at[index].set(rule(array[index], step))`, for a `rule` that adds a multiple of `step`.

    `rule` must also take a leading axis on both. A CPU is faster over all rows than in finding one.
    """
    if on_cpu():
        return rule(array, jnp.where(jnp.arange(len(array))[:, None] == index, step[None], 0))
    return array.at[index].add(rule(jnp.zeros_like(array[0]), step))


def add_at(array: Array, row: Array, columns: Array, amount: Array) -> Array:
    """`array.at[row, columns].add(amount)`. A scatter of many indices cannot be part of one CPU kernel."""
    if not on_cpu():
        return array.at[row, columns].add(amount)
    for column in columns:
        array = array.at[row, column].add(amount)
    return array


def change_units(
    change: Callable[..., Sequence[Array]],
    arrays: Sequence[Array],
    row: Array,
    chosen: Sequence[Array],
    *inputs: Array,
) -> list[Array]:
    """Set `row` of each of `arrays` [row, ..., unit] to its result of `change(*their rows, *inputs)`.

    `change` alters only the `chosen` units, and must also work on those alone, as an accelerator gives it.
    """
    if on_cpu():
        results = change(*(array[row] for array in arrays), *inputs)
        return [with_row(array, row, new) for array, new in zip(arrays, results, strict=True)]
    units = jnp.stack(chosen)
    own = [jnp.moveaxis(array[row, ..., units], 0, -1) for array in arrays]
    results = change(*own, *(array[..., units] for array in inputs))
    return [
        array.at[row, ..., units].set(jnp.moveaxis(new, -1, 0), unique_indices=True)
        for array, new in zip(arrays, results, strict=True)
    ]
