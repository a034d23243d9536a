"""Keep jaxlib 0.10.2, the last release for Python 3.11, from returning wrong sums on a CPU.

It gives large sums of products to a library that miscomputes some of them, silently
(https://github.com/jax-ml/jax/issues/39103). The kernels meet this under a caller's `jit`, whose compiler
options are not ours to choose, and `XLA_FLAGS` is ignored once JAX has run anything. So the default option is
changed for the process. The hook is private, but that release will not change.
"""

from typing import Any

import jaxlib.version

AFFECTED = jaxlib.version.__version__ == "0.10.2"
WITHOUT_SUMS = {
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
    )
}


def avoid() -> None:
    """Change the default option, if this is the faulty release."""
    if not AFFECTED:
        return
    from jax._src import compiler

    original = compiler.get_compile_options

    def get_compile_options(*arguments: Any, **named: Any) -> Any:
        named["env_options_overrides"] = WITHOUT_SUMS | dict(named.get("env_options_overrides") or {})
        return original(*arguments, **named)

    compiler.get_compile_options = get_compile_options  # type: ignore[assignment]
