"""Control flow that skips work for one seed and keeps a fixed length for a batch of them.

One seed on a CPU core should branch. A batch on a GPU should not: a data-dependent loop there copies its
predicate to the host on every pass. The same code gets both, chosen by whether it is under `vmap`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")


def select(condition: Array, if_true: T, if_false: T) -> T:
    """`jnp.where` over pytrees, for a scalar condition."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)


def bounded_while(
    condition: Callable[[T], Array], body: Callable[[Array, T], T], state: T, limit: int, unroll: int = 1
) -> T:
    """Apply `body(i, state)` for i = 0, 1, ... while `condition(state)` holds, at most `limit` times.

    Unbatched, this is a `while_loop`. Under `vmap` it always takes `limit` passes, masking the finished,
    and `unroll` of them are compiled together. It cannot be differentiated in reverse mode.
    """
    test, test_constants = _hoist(condition, state)
    advance, advance_constants = _hoist(body, jnp.int32(0), state)

    def branching_loop(state: T, for_test: Any, for_advance: Any) -> T:
        return lax.while_loop(
            lambda carry: (carry[0] < limit) & test(for_test, carry[1]),
            lambda carry: (carry[0] + 1, advance(for_advance, *carry)),
            (jnp.int32(0), state),
        )[1]

    def masked_loop(state: T, for_test: Any, for_advance: Any) -> T:
        def masked_pass(state: T, i: Array) -> tuple[T, None]:
            return select(test(for_test, state), advance(for_advance, i, state), state), None

        return lax.scan(masked_pass, state, jnp.arange(limit, dtype=jnp.int32), unroll=unroll)[0]

    loop = _unless_batched(branching_loop, masked_loop)
    return loop(state, test_constants, advance_constants)


def when(condition: Array, change: Callable[[T], T], state: T) -> T:
    """`change(state)` if `condition`, else `state`. Under `vmap` the change is made and then masked."""
    return lax.cond(condition, change, lambda state: state, state)


def with_row(array: Array, index: Array, row: Array) -> Array:
    """`array.at[index].set(row)` for an index known to be in range.

    Unbatched, only the row is written. Under `vmap` it is a mask, which fuses where a scatter would not.
    """

    def written(array: Array, index: Array, row: Array) -> Array:
        return lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)

    def masked(array: Array, index: Array, row: Array) -> Array:
        return jnp.where(lax.broadcasted_iota(index.dtype, array.shape, 0) == index, row, array)

    return _unless_batched(written, masked)(array, jnp.asarray(index), row)


def _unless_batched(alone: Callable[..., T], in_a_batch: Callable[..., T]) -> Callable[..., T]:
    """Two ways to compute one seed's result: `alone`, which `vmap` replaces with `in_a_batch`."""
    function = jax.custom_batching.custom_vmap(alone)

    @function.def_vmap
    def batched(size: int, is_batched: Any, *arguments: Any) -> tuple[T, Any]:
        axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(is_batched))
        result = jax.vmap(in_a_batch, axes, axis_size=size)(*arguments)
        return result, jax.tree.map(lambda _: True, result)

    return function


def _hoist(function: Callable[..., Any], *example: Any) -> tuple[Callable[..., Any], list[Any]]:
    """Make what `function` closes over its first argument, since `custom_vmap` cannot batch closures."""
    traced, shape = jax.make_jaxpr(function, return_shape=True)(*example)
    structure = jax.tree.structure(shape)

    def closed(constants: list[Any], *arguments: Any) -> Any:
        flat = jax.tree.leaves(arguments)
        outputs = jax.core.eval_jaxpr(traced.jaxpr, constants, *flat)
        return jax.tree.unflatten(structure, outputs)

    return closed, list(traced.consts)
