"""Make a change conditional without copying what it hardly touches.

Under `vmap`, a conditional computes its change and then selects between the old and the new state, which
moves every byte of both. Here the condition goes into the writes instead: a masked write is given an index
out of range, and is dropped. Only arrays that are computed whole are selected, and that fuses.

Writes are also put off until the rest is computed, since XLA copies an array that it might read after one.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

T = TypeVar("T")
DROP = lax.GatherScatterMode.FILL_OR_DROP
SMALL_UPDATE = 64


class _Write(NamedTuple):
    scatter: Callable[[Array, Any, Array], Array]
    indices: Any
    updates: Array


class _Value:
    """An array with some writes still to be made to it.

    `origin` identifies the array of the state that it equals when the condition is false, if that is known.
    """

    def __init__(self, base: Any, origin: int | None = None, writes: Sequence[_Write] = ()) -> None:
        self.base, self.origin, self.writes = base, origin, writes

    def read(self) -> Any:
        for scatter, indices, updates in self.writes:
            self.base = scatter(self.base, indices, updates)
        self.writes = ()
        return self.base

    def after(self, write: _Write) -> "_Value":
        return _Value(self.base, self.origin, [*self.writes, write])


def with_writes_last(change: Callable[[T], T], state: T, true: Array) -> T:
    """`change(state)`, with its writes to parts of `state` made after the rest, which a branch keeps apart.

    `true` [] must be true, and not known to the compiler.
    """
    leaves, structure = jax.tree.flatten(state)
    traced = jax.make_jaxpr(change)(state)
    new: list[_Value] = []

    def reads() -> list[Any]:
        own = [_Value(leaf, id(leaf)) for leaf in leaves]
        new[:] = _evaluate(None, traced, own, {})
        return [
            (None if value.base is leaf else value.base, [write[1:] for write in value.writes])
            for value, leaf in zip(new, leaves, strict=True)
        ]

    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), jax.eval_shape(reads))
    results = []
    for leaf, (base, writes), value in zip(
        leaves, lax.cond(true, lambda: reads(), lambda: blank), new, strict=True
    ):
        pending = [
            _Write(write.scatter, *operands) for write, operands in zip(value.writes, writes, strict=True)
        ]
        results.append(_Value(leaf if base is None else base, None, pending).read())
    return jax.tree.unflatten(structure, results)


def masked(condition: Array, change: Callable[[T], T], state: T) -> T:
    """`lax.cond(condition, change, lambda state: state, state)` without a branch."""
    leaves, structure = jax.tree.flatten(state)
    old = [_Value(leaf, id(leaf)) for leaf in leaves]
    new = _masked_call(condition, jax.make_jaxpr(change)(state), old, old)
    changed = [value for value, before in zip(new, old, strict=True) if value is not before]
    _writes_last(changed)
    # A large update is computed as it is written, and may read the arrays that get small ones.
    for value in changed:
        if any(jnp.size(write.updates) > SMALL_UPDATE for write in value.writes):
            value.read()
    _writes_last(changed)
    return jax.tree.unflatten(structure, [value.read() for value in new])


def _writes_last(values: list[_Value]) -> None:
    """Make each write wait, through its indices, for the values computed whole and for the small updates."""
    if not any(value.writes for value in values):
        return

    def held(value: _Value) -> Any:
        writes = [
            (w.indices, w.updates if jnp.size(w.updates) <= SMALL_UPDATE else None) for w in value.writes
        ]
        return None if writes else value.base, writes

    for value, (base, writes) in zip(values, lax.optimization_barrier(list(map(held, values))), strict=True):
        value.base = value.base if base is None else base
        value.writes = [
            _Write(write.scatter, indices, write.updates if updates is None else updates)
            for write, (indices, updates) in zip(value.writes, writes, strict=True)
        ]


def _masked_call(
    condition: Array | None, traced: Any, arguments: Sequence[_Value], otherwise: Sequence[_Value]
) -> list[_Value]:
    """The results of `traced(*arguments)` if `condition`, else `otherwise`, which are among the arguments."""
    results = _evaluate(
        condition, traced, arguments, dict(zip(map(id, traced.jaxpr.outvars), otherwise, strict=True))
    )
    return [_or_else(condition, new, old) for new, old in zip(results, otherwise, strict=True)]


def _or_else(condition: Array | None, new: _Value, old: _Value) -> _Value:
    if condition is None or new.origin == old.origin:
        return new
    return _Value(jnp.where(condition, new.read(), old.read()), old.origin)


def _evaluate(
    condition: Array | None, traced: Any, arguments: Sequence[_Value], replaced: dict[int, _Value]
) -> list[_Value]:
    """A result is selected as soon as it is computed, so that its other users read the one stored array."""
    jaxpr = traced.jaxpr
    known = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*map(_Value, traced.consts), *arguments], strict=True)
    )

    def value(variable: Any) -> _Value:
        return _Value(variable.val) if isinstance(variable, core.Literal) else known[variable]

    for equation in jaxpr.eqns:
        results = _apply(condition, equation, [value(variable) for variable in equation.invars])
        for variable, result in zip(equation.outvars, results, strict=True):
            old = replaced.get(id(variable))
            known[variable] = result if old is None else _or_else(condition, result, old)
    return [value(variable) for variable in jaxpr.outvars]


def _apply(condition: Array | None, equation: Any, operands: list[_Value]) -> list[_Value]:
    name, parameters = equation.primitive.name, equation.params
    if name == "jit" and any(value.origin for value in operands):
        return _evaluate(condition, parameters["jaxpr"], operands, {})
    if (
        name == "cond"
        and condition is not None
        and (kept := _kept_if_false(parameters["branches"])) is not None
    ):
        return _nested(condition & (operands[0].read() > 0), parameters["branches"][1], operands[1:], kept)
    if operands and operands[0].origin and (write := _masked_write(condition, equation, operands)):
        return [operands[0].after(write)]
    with equation.ctx.manager:
        arrays = [value.read() for value in operands]
        results = equation.primitive.bind(*arrays, **equation.primitive.get_bind_params(parameters))
    return [_Value(result) for result in (results if equation.primitive.multiple_results else [results])]


def _kept_if_false(branches: Sequence[Any]) -> list[int] | None:
    """For a conditional whose false branch only returns operands, which ones; else None."""
    positions = {id(variable): position for position, variable in enumerate(branches[0].jaxpr.invars)}
    kept = [positions.get(id(variable), -1) for variable in branches[0].jaxpr.outvars]
    return kept if len(branches) == 2 and -1 not in kept else None


def _nested(condition: Array | None, branch: Any, operands: list[_Value], kept: list[int]) -> list[_Value]:
    """A conditional within the change is a masked change of its own, whose state is its operands."""
    inner = [_Value(value.read(), id(value)) for value in operands]
    results = _masked_call(condition, branch, inner, [inner[position] for position in kept])
    return [_Value(new.base, operands[at].origin, new.writes) for new, at in zip(results, kept, strict=True)]


def _masked_write(condition: Array | None, equation: Any, operands: list[_Value]) -> _Write | None:
    """The equation as a write that does nothing unless `condition`, if it is a write of part of an array."""
    name, parameters, shape = equation.primitive.name, equation.params, jnp.shape(operands[0].base)
    if condition is None and (name.startswith("scatter") or name == "dynamic_update_slice"):
        return _as_it_is(equation, [value.read() for value in operands[1:]])
    if name.startswith("scatter") and parameters["mode"] != lax.GatherScatterMode.CLIP:
        indices, updates = (value.read() for value in operands[1:])
        scatter = functools.partial(
            equation.primitive.bind, **parameters | {"mode": DROP, "indices_are_sorted": False}
        )
    elif name == "dynamic_update_slice":
        updates, *starts = (value.read() for value in operands[1:])
        axes = tuple(axis for axis, length in enumerate(shape) if updates.shape[axis] < length)
        indices = jnp.array([jnp.clip(starts[axis], 0, shape[axis] - updates.shape[axis]) for axis in axes])
        numbers = lax.ScatterDimensionNumbers(tuple(range(len(shape))), (), axes)
        scatter = functools.partial(lax.scatter, dimension_numbers=numbers, unique_indices=True, mode=DROP)
    else:
        return None
    if condition is None or not indices.size:
        return None
    indices = jnp.asarray(indices, jnp.int32) if indices.dtype.itemsize <= 4 else indices
    return _Write(scatter, jnp.where(condition, indices, jnp.iinfo(jnp.int32).max), updates)


def _as_it_is(equation: Any, arrays: list[Any]) -> _Write:
    bind = functools.partial(equation.primitive.bind, **equation.params)
    if equation.primitive.name == "dynamic_update_slice":
        return _Write(lambda base, starts, update: bind(base, update, *starts), arrays[1:], arrays[0])
    return _Write(bind, arrays[0], arrays[1])
