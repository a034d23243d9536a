"""Keep a loop over samples fast on a CPU when the caller wraps it in `jit` or `vmap`."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax

from lwr_jax._xla.kernels import jit_as_kernel, on_cpu, one_kernel, tracing

R = TypeVar("R")

# With a caller's compiler options, XLA gives sums over this many elements to a library, which one kernel
# cannot call.
LIBRARY_ELEMENTS = 4096


def stream(function: Callable[..., R]) -> Callable[..., R]:
    """`fast_jit` for `function(anything, state, *arrays)`, a loop of small steps on an LWR state.

    On a CPU, `vmap` runs the streams one after another, each within the cache, and a small model stays one
    kernel under the caller's `jit`. Derivatives come from the plain function.
    """
    direct, plain = jit_as_kernel(function), jax.jit(function)

    @jax.custom_jvp
    @jax.custom_batching.sequential_vmap
    def transformed(*arguments: Any) -> R:
        small = all(leaf.size < LIBRARY_ELEMENTS for leaf in jax.tree.leaves(arguments[1].per_unit()))
        return (one_kernel(function, LIBRARY_ELEMENTS) if small else function)(*arguments)

    transformed.defjvp(functools.partial(jax.jvp, function))
    staged = jax.jit(transformed)

    @functools.wraps(function)
    def dispatch(*arguments: Any) -> R:
        return (plain if not on_cpu() else staged if tracing() else direct)(*arguments)

    return dispatch
