"""What the installed JAX offers of the undocumented things that the CPU path relies on.

With a JAX that has lost one of them, results are the same, only slower, and a warning says so once.
"""

import functools
import re
import threading
import warnings
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax import lax

# From this release, a kernel is pieced together from its fusions. That vectorises other forms of a sum.
FUSION_EMITTERS = jaxlib.version.__version_info__ >= (0, 12)

CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # Library fusions cannot be part of a single kernel, and split reductions do not vectorise.
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
    # Without this, an array that a step both reads and updates is often copied whole on every step.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}
KERNEL_ATTRIBUTES = {"xla_cpu_small_call": "true", "inlineable": "false"}
_probing = threading.Lock()


class SlowPathWarning(UserWarning):
    """This JAX lacks something that makes loops fast on a CPU. Results are not affected."""


def mark_as_kernel(outputs: Any) -> Any:
    """Ask XLA to emit the call that produced `outputs` as one function."""
    from jax.experimental.xla_metadata import set_xla_metadata  # Experimental, so it may go.

    return set_xla_metadata(outputs, **KERNEL_ATTRIBUTES)


def marked_kernels(compiled: Any) -> list[str]:
    """The calls in a compiled program that `mark_as_kernel` marked, and that are still whole."""
    return re.findall(
        r'^.* call\(.*(?:inlineable="false".*xla_cpu_small_call="true").*$', compiled.as_text(), re.MULTILINE
    )


@functools.cache
def cpu_options() -> dict[str, Any]:
    """Those of `CPU_OPTIONS` that this XLA knows. It refuses to compile with any other."""
    if _compiles(CPU_OPTIONS):
        return CPU_OPTIONS
    known = {name: value for name, value in CPU_OPTIONS.items() if _compiles({name: value})}
    _warn(f"the compiler option {' or '.join(name for name in CPU_OPTIONS if name not in known)}")
    return known


@functools.cache
def brief_call_options() -> dict[str, Any]:
    """`cpu_options`, for a call so brief that waking XLA's other threads costs more than they save."""
    one_thread = {"xla_cpu_multi_thread_eigen": False}
    return cpu_options() | (one_thread if _compiles(one_thread) else {})


def has_kernels() -> bool:
    """Whether a marked call still reaches the compiler's end as one kernel."""
    with _probing:  # Programs are traced on several threads.
        return _probe_kernels()


@functools.cache
def _probe_kernels() -> bool:
    def count(x: Any) -> Any:
        return mark_as_kernel(jax.jit(lambda x: lax.while_loop(lambda x: x < 9, lambda x: x + x, x))(x))

    try:
        if marked_kernels(_compile(count, None)):
            return True
    except Exception:  # A lost hook may fail in any way.
        pass
    _warn("the attribute that compiles a loop as one kernel")
    return False


def _compiles(options: dict[str, Any]) -> bool:
    try:
        return bool(_compile(lambda x: x, options))
    except Exception:  # XLA's error for an unknown option has changed its type before.
        return False


def _compile(function: Any, options: dict[str, Any] | None) -> Any:
    with jax.core.eval_context():
        return jax.jit(function, compiler_options=options).lower(np.float32(1)).compile()


def _warn(lost: str) -> None:
    message = f"jax {jax.__version__} lacks {lost}, so lwr_jax is slower on a CPU; results are not affected"
    warnings.warn(message, SlowPathWarning, stacklevel=2)
