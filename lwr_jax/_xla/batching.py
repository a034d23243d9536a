"""Computations that take another form under `vmap`."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu

T = TypeVar("T")

# The share of a batch that `gathered_when` changes in one pass.
GATHERED_SHARE = 1 / 32


def unless_batched(alone: Callable[..., T], in_a_batch: Callable[..., T]) -> Callable[..., T]:
    """Two ways to compute one seed's result: `alone`, which `vmap` replaces with `in_a_batch`."""
    function = jax.custom_batching.custom_vmap(alone)

    @function.def_vmap
    def batched(size: int, is_batched: Any, *arguments: Any) -> tuple[T, Any]:
        axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(is_batched))
        result = jax.vmap(in_a_batch, axes, axis_size=size)(*arguments)
        return result, jax.tree.map(lambda _: True, result)

    return function


def hoist(function: Callable[..., Any], *example: Any) -> tuple[Callable[..., Any], list[Any]]:
    """Make what `function` closes over its first argument, since `custom_vmap` cannot batch closures."""
    traced, shape = jax.make_jaxpr(function, return_shape=True)(*example)
    structure = jax.tree.structure(shape)

    def closed(constants: list[Any], *arguments: Any) -> Any:
        flat = jax.tree.leaves(arguments)
        outputs = jax.core.eval_jaxpr(traced.jaxpr, constants, *flat)
        return jax.tree.unflatten(structure, outputs)

    return closed, list(traced.consts)


def gathered_when(condition: Array, change: Callable[[T], T], state: T) -> T:
    """`lax.cond(condition, change, lambda state: state, state)` for a heavy change that is seldom due.

    Under `vmap`, the lanes that are due are gathered and changed a few at a time, so the others cost nothing.
    """
    old, structure = jax.tree.flatten(state)
    traced = jax.make_jaxpr(change)(state)
    evaluate = functools.partial(jax.core.eval_jaxpr, traced.jaxpr)
    passed_on = [new is old for old, new in zip(traced.jaxpr.invars, traced.jaxpr.outvars, strict=True)]
    written, constants = [index for index, same in enumerate(passed_on) if not same], list(traced.consts)
    if not written:
        return state

    def new_leaves(leaves: list[Any], constants: list[Any]) -> list[Any]:
        new = evaluate(constants, *leaves)
        return [new[index] for index in written]

    @jax.custom_batching.custom_vmap
    def update(condition: Array, leaves: list[Any], constants: list[Any]) -> list[Any]:
        return lax.cond(
            condition, new_leaves, lambda leaves, _: [leaves[i] for i in written], leaves, constants
        )

    @update.def_vmap
    def update_batch(size: int, is_batched: Any, due: Array, leaves: list[Any], constants: list[Any]) -> Any:
        flags = [flag or index in written for index, flag in enumerate(is_batched[1])], is_batched[2]
        axes = jax.tree.map(lambda flag: 0 if flag else None, flags)
        width = 1 if on_cpu() else max(int(size * GATHERED_SHARE), 1)

        def change_each(*some: Any) -> list[Any]:
            if not on_cpu():
                return jax.vmap(new_leaves, axes)(*some)
            # A CPU takes one lane at a time, unbatched, so that the change can branch.
            return [
                leaf[None]
                for leaf in new_leaves(*jax.tree.map(lambda flag, x: x[0] if flag else x, flags, some))
            ]

        def change_some(carry: tuple[Array, list[Any]]) -> tuple[Array, list[Any]]:
            due, current = carry
            (lanes,) = jnp.nonzero(due, size=width, fill_value=size)
            whole = [dict(zip(written, current, strict=True)).get(i, leaf) for i, leaf in enumerate(leaves)]
            some = jax.tree.map(
                lambda flag, x: x.at[lanes].get(mode="clip") if flag else x, flags, (whole, constants)
            )
            pairs = zip(current, change_each(*some), strict=True)
            return due.at[lanes].set(False), [
                leaf.at[lanes].set(new, unique_indices=True) for leaf, new in pairs
            ]

        start = [leaves[i] if is_batched[1][i] else lax.broadcast(leaves[i], (size,)) for i in written]
        end = lax.while_loop(lambda carry: carry[0].any(), change_some, (jnp.broadcast_to(due, size), start))
        return end[1], [True] * len(written)

    changed = dict(zip(written, update(jnp.asarray(condition), old, constants), strict=True))
    return jax.tree.unflatten(structure, [changed.get(index, leaf) for index, leaf in enumerate(old)])
