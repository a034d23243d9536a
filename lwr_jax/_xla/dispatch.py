"""Run a short compiled call on the thread that asks for it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu, one_kernel
from lwr_jax._xla.support import cpu_options


def jit_for_latency(function: Callable[[Array, Any], tuple[Any, Array]]) -> Callable[..., Any]:
    """`jax.jit` for `function(request, anything)`, whose last result is an array that is read at once.

    A CPU hands all but the tiniest programs to another thread, and waking it takes longer than a learning
    step. A program with a host callback stays on the calling thread, so this adds one that is never reached.
    `request` must begin with a finite number.
    """
    if not on_cpu():
        return jax.jit(function)

    def with_callback(request: Array, anything: Any) -> tuple[Any, Array]:
        others, result = one_kernel(function)(request, anything)
        zero, shape = np.float32(0), jax.ShapeDtypeStruct((), np.float32)
        never = lax.cond(
            jnp.isnan(request.ravel()[0]), lambda: jax.pure_callback(lambda: zero, shape), lambda: zero
        )
        return others, result + never.astype(result.dtype)

    return jax.jit(with_callback, compiler_options=cpu_options())
