"""Compile your own loop of small steps as this package compiles its own."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax

from lwr_jax._xla.kernels import jit_as_kernel, on_cpu, tracing

P = ParamSpec("P")
R = TypeVar("R")


def fast_jit(function: Callable[P, R]) -> Callable[P, R]:
    """`jax.jit` for a loop of small steps, which a CPU then runs as one native kernel.

    On other devices, and under a caller's `jit`, `vmap` or `grad`, this is plain `jax.jit`, because compiler
    options belong to the outermost call.

    Args:
        function: a pure function whose arguments are pytrees of arrays and configs.

    Returns:
        The compiled function, with the same arguments and results.
    """
    plain = jax.jit(function)
    fused = jit_as_kernel(lambda args, kwargs: function(*args, **kwargs))

    @functools.wraps(function)
    def dispatch(*args: P.args, **kwargs: P.kwargs) -> R:
        return fused(args, kwargs) if on_cpu() and not tracing() else plain(*args, **kwargs)

    return dispatch
