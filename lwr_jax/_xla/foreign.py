"""One CPU kernel under a caller's `jit`, whose compiler options are not ours to choose.

By default XLA turns a reduction of over 32 elements into windows, which stay scalar. Here such a reduction is
split beforehand into ones that are short enough to be left alone, and that vectorise.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend import core

from lwr_jax._xla.kernels import one_kernel
from lwr_jax._xla.masking import with_writes_last
from lwr_jax._xla.support import FUSION_EMITTERS

R = TypeVar("R")

WINDOW = 32
# XLA gives sums over this many elements to a library, which one kernel cannot call.
LIBRARY_ELEMENTS = 4096
COMBINE: dict[str, Callable[[Array, Array], Array]] = {
    "reduce_sum": lax.add,
    "reduce_min": lax.min,
    "reduce_max": lax.max,
    "reduce_or": lax.bitwise_or,
    "reduce_and": lax.bitwise_and,
}


def kernel_in_callers_jit(function: Callable[..., R]) -> Callable[..., R]:
    """`one_kernel(function)`, for use where `cpu_options` cannot be given."""
    return one_kernel(with_short_reductions(function), LIBRARY_ELEMENTS)


def apply_in_callers_jit(change: Callable[[R], R], state: R, true: Array) -> R:
    """`change(state)`. By default, the older compiler copies an array that a step reads and writes."""
    return change(state) if FUSION_EMITTERS else with_writes_last(change, state, true)


def with_short_reductions(function: Callable[..., R]) -> Callable[..., R]:
    """`function`, with no reduction along an axis longer than `WINDOW`. Sums round differently."""

    def rewritten(*arguments: Any) -> R:
        traced, shape = jax.make_jaxpr(function, return_shape=True)(*arguments)
        return jax.tree.unflatten(jax.tree.structure(shape), _evaluate(traced, *jax.tree.leaves(arguments)))

    return rewritten


def _evaluate(traced: Any, *arguments: Any) -> list[Any]:
    jaxpr = traced.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

    def read(variable: Any) -> Any:
        return variable.val if isinstance(variable, core.Literal) else known[variable]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, _apply(equation, list(map(read, equation.invars))), strict=True))
    return list(map(read, jaxpr.outvars))


def _apply(equation: Any, operands: list[Any]) -> list[Any]:
    primitive, parameters = equation.primitive, equation.params
    if primitive.name in COMBINE:
        axes = sorted(parameters["axes"], reverse=True)
        return [functools.reduce(functools.partial(_reduce, equation), axes, operands[0])]
    if primitive.name == "jit":
        return _evaluate(parameters["jaxpr"], *operands)
    if primitive.name == "custom_vmap_call":  # A kernel is never batched.
        return _evaluate(parameters["call"], *operands)
    if primitive.name in ("while", "scan", "cond"):
        parameters = {name: _retraced(value) for name, value in parameters.items()}
    with equation.ctx.manager:
        results = primitive.bind(*operands, **primitive.get_bind_params(parameters))
    return results if primitive.multiple_results else [results]


def _retraced(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_retraced, value))
    if not isinstance(value, core.ClosedJaxpr):
        return value
    return jax.make_jaxpr(functools.partial(_evaluate, value))(*value.in_avals)


def _reduce(equation: Any, array: Array, axis: int) -> Array:
    def along(array: Array) -> Array:
        return equation.primitive.bind(array, **equation.params | {"axes": (axis,)})

    length = jnp.shape(array)[axis]
    if length <= WINDOW:
        return along(array)
    whole, rest = (
        lax.slice_in_dim(array, *ends, axis=axis)
        for ends in ((0, length - length % WINDOW), (length - length % WINDOW, length))
    )
    rows = whole.reshape(*array.shape[:axis], -1, WINDOW, *array.shape[axis + 1 :])
    total = along(lax.optimization_barrier(_reduce(equation, rows, axis)))
    return COMBINE[equation.primitive.name](total, along(rest)) if length % WINDOW else total
