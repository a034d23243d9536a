"""Compile a sequential loop of small steps into one native function on a CPU.

XLA's CPU runtime dispatches each operation of a loop body on its own, which costs several times the
arithmetic of a learning step. It can emit a whole call as one kernel, but does so by itself only for tiny
loops. `one_kernel` asks for that through the call's attributes, so no process-wide flag is needed.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax
from jax.extend import core

from lwr_jax._xla import faulty_sums
from lwr_jax._xla.support import cpu_options, has_kernels, mark_as_kernel

faulty_sums.avoid()

R = TypeVar("R")

# What XLA may hand to a library by default. `faulty_sums` keeps reductions from it on one release.
_LIBRARY_SUMS = ("dot",) if faulty_sums.AFFECTED else ("dot", "reduce")
_NEED_RUNTIME = {"sort", "top_k", "approx_top_k", "fft", "conv_general_dilated", "rng_bit_generator"}
_CALLS = {"jit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call", "custom_vmap_call"}
_RANDOM = {"threefry2x32"} | {f"random_{op}" for op in ("bits", "fold_in", "seed", "split", "unwrap", "wrap")}
_LAX = {value.name for value in vars(lax).values() if isinstance(value, core.Primitive)}
_EMITTABLE = (_LAX | _CALLS | _RANDOM | {"add_any", "stack", "unstack", "tile", "pvary"}) - _NEED_RUNTIME


def fits_one_kernel(jaxpr: core.Jaxpr, sum_limit: float = math.inf) -> bool:
    """Whether XLA can emit all of it inline: no sort, many-index scatter, LAPACK call or callback.

    Sums that XLA would give to a library must also be of fewer elements than `sum_limit`.
    """
    for equation in jaxpr.eqns:
        name = equation.primitive.name
        operands: list[Any] = [variable.aval for variable in equation.invars]
        if (
            name not in _EMITTABLE
            or (name.startswith("scatter") and operands[1].ndim > 1)
            or (name.startswith(_LIBRARY_SUMS) and operands[0].size >= sum_limit)
            or not all(fits_one_kernel(inner, sum_limit) for inner in core.jaxprs_in_params(equation.params))
        ):
            return False
    return True


def one_kernel(function: Callable[..., R], sum_limit: float = math.inf) -> Callable[..., R]:
    """Mark `function` to be emitted as one CPU kernel if it can be. Large sums need `cpu_options`."""

    @jax.jit
    def call(*arguments: Any) -> tuple[R, Any]:
        # XLA aborts on a kernel with a parameter that its optimiser finds unused, so each is read once more.
        witness = sum(_first_element(leaf) for leaf in jax.tree.leaves(arguments) if leaf.size)
        return function(*arguments), witness

    def marked(*arguments: Any) -> R:
        # The barriers stop XLA from folding a constant argument into the call, and from dropping the witness.
        outputs = call(*lax.optimization_barrier(arguments))
        if fits_one_kernel(call.trace(*arguments).jaxpr.jaxpr, sum_limit) and has_kernels():
            outputs = mark_as_kernel(outputs)
        return lax.optimization_barrier(outputs)[0]

    return marked


def _first_element(leaf: jax.Array) -> jax.Array:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        leaf = jax.random.key_data(leaf)
    return lax.stop_gradient(leaf[(0,) * leaf.ndim]).astype("float32")


def on_cpu() -> bool:
    """Whether JAX computes on a CPU by default."""
    return jax.default_backend() == "cpu"


def jit_as_kernel(function: Callable[..., R]) -> Callable[..., R]:
    """`jax.jit`, as one CPU kernel if it can be. It must not be called under another transformation."""
    # The options are looked up at the first call, since that starts JAX's back end.
    jitted = functools.cache(lambda: jax.jit(one_kernel(function), compiler_options=cpu_options()))
    return lambda *arguments: jitted()(*arguments)


def tracing() -> bool:
    """Whether the caller is under `jit`, `vmap`, `grad` or the like."""
    return core.get_opaque_trace_state() != _UNTRACED


with jax.core.eval_context():  # The first import may itself be under a trace.
    _UNTRACED = core.get_opaque_trace_state()
