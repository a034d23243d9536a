"""Make a change conditional without copying what it hardly touches.

Under `vmap`, a conditional computes its change and then selects between the old and the new state, which
moves every byte of both. Here the condition goes into the writes instead: a masked write is given an index
out of range, and is dropped. Only arrays that are computed whole are selected, and that fuses.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

T = TypeVar("T")
DROP = lax.GatherScatterMode.FILL_OR_DROP


class _Value(NamedTuple):
    array: Any
    origin: int | None = None  # the id of the array that it equals when the condition is false


def masked(condition: Array, change: Callable[[T], T], state: T) -> T:
    """`lax.cond(condition, change, lambda state: state, state)` without a branch."""
    old, structure = jax.tree.flatten(state)
    traced = jax.make_jaxpr(change)(state)
    return jax.tree.unflatten(structure, _masked_call(condition, traced, old, old))


def _masked_call(
    condition: Array, traced: Any, arguments: Sequence[Any], otherwise: Sequence[Any]
) -> list[Any]:
    """The results of `traced(*arguments)` if `condition`, else `otherwise`, which is among the arguments."""
    results = _evaluate(condition, traced, [_Value(argument, id(argument)) for argument in arguments])
    return [
        new.array if new.origin == id(old) else jnp.where(condition, new.array, old)
        for new, old in zip(results, otherwise, strict=True)
    ]


def _evaluate(condition: Array, traced: Any, arguments: Sequence[_Value]) -> list[_Value]:
    jaxpr = traced.jaxpr
    known = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*map(_Value, traced.consts), *arguments], strict=True)
    )

    def read(variable: Any) -> _Value:
        return _Value(variable.val) if isinstance(variable, core.Literal) else known[variable]

    for equation in jaxpr.eqns:
        results = _apply(condition, equation, [read(variable) for variable in equation.invars])
        known.update(zip(equation.outvars, results, strict=True))
    return [read(variable) for variable in jaxpr.outvars]


def _apply(condition: Array, equation: Any, operands: list[_Value]) -> list[_Value]:
    primitive, parameters = equation.primitive, equation.params
    arrays, origins = [value.array for value in operands], [value.origin for value in operands]
    if primitive.name == "jit" and any(origins):
        return _evaluate(condition, parameters["jaxpr"], operands)
    if primitive.name == "cond" and (kept := _kept_if_false(parameters["branches"])) is not None:
        change, otherwise = parameters["branches"][1], [operands[1 + position] for position in kept]
        results = _masked_call(
            condition & (arrays[0] > 0), change, arrays[1:], [old.array for old in otherwise]
        )
        return [_Value(new, old.origin) for new, old in zip(results, otherwise, strict=True)]
    if primitive.name == "dynamic_update_slice" and origins[0] and arrays[0].ndim:
        return [_Value(_update_slice(condition, *arrays), origins[0])]
    if primitive.name.startswith("scatter") and origins[0] and _can_drop(arrays[1], parameters["mode"]):
        indices, parameters = (
            _or_nowhere(condition, arrays[1]),
            parameters | {"mode": DROP, "indices_are_sorted": False},
        )
        return [_Value(primitive.bind(arrays[0], indices, arrays[2], **parameters), origins[0])]
    with equation.ctx.manager:
        results = primitive.bind(*arrays, **primitive.get_bind_params(parameters))
    return [_Value(result) for result in (results if primitive.multiple_results else [results])]


def _kept_if_false(branches: Sequence[Any]) -> list[int] | None:
    """For a conditional whose false branch only returns operands, which ones; else None."""
    positions = {id(variable): position for position, variable in enumerate(branches[0].jaxpr.invars)}
    kept = [positions.get(id(variable), -1) for variable in branches[0].jaxpr.outvars]
    return kept if len(branches) == 2 and -1 not in kept else None


def _can_drop(indices: Array, mode: Any) -> bool:
    return indices.size > 0 and mode != lax.GatherScatterMode.CLIP


def _or_nowhere(condition: Array, indices: Array) -> Array:
    indices = jnp.asarray(indices, jnp.int32) if indices.dtype.itemsize <= 4 else indices
    return jnp.where(condition, indices, jnp.iinfo(jnp.int32).max)


def _update_slice(condition: Array, operand: Array, update: Array, *starts: Array) -> Array:
    axes = tuple(axis for axis in range(operand.ndim) if update.shape[axis] < operand.shape[axis])
    if not axes:
        return jnp.where(condition, update, operand)
    corner = jnp.stack([jnp.clip(starts[axis], 0, operand.shape[axis] - update.shape[axis]) for axis in axes])
    numbers = lax.ScatterDimensionNumbers(tuple(range(operand.ndim)), (), axes)
    return lax.scatter(
        operand, _or_nowhere(condition, corner), update, numbers, unique_indices=True, mode=DROP
    )
