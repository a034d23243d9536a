"""Digests of the code that a sweep runs, so that neither compiled code nor a run folder outlives an edit."""

import ast
import contextlib
import dataclasses
import enum
import functools
import hashlib
import inspect
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import core

from lwr_jax.config import Config
from lwr_jax.envs.base import Environment

PACKAGE = Path(__file__).parent.parent


def digest(parts: Iterable[Any]) -> str:
    """SHA-256 of some bytes and some values that print the same in every process."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part if isinstance(part, bytes) else repr(part).encode())
    return hashed.hexdigest()


def trace_digest(traced: Any) -> str:
    """Of every operation and constant in a jaxpr. It can be compared only within one `toolchain`."""
    return digest(_contents(traced))


def _contents(value: Any) -> Iterator[Any]:
    if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
        jaxpr = getattr(value, "jaxpr", value)
        numbers = {variable: i for i, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

        def operands(variables: Iterable[Any]) -> Iterator[Any]:
            for variable in variables:
                yield from (
                    _contents(variable.val) if isinstance(variable, core.Literal) else [numbers[variable]]
                )

        yield from _contents(list(getattr(value, "consts", ())))
        for equation in jaxpr.eqns:
            yield equation.primitive.name
            yield from operands(equation.invars)
            yield from _contents([item for item in sorted(equation.params.items()) if item[0] != "name"])
            numbers |= {variable: len(numbers) + i for i, variable in enumerate(equation.outvars)}
        yield from operands(jaxpr.outvars)
    elif isinstance(value, tuple | list):
        yield len(value)
        for part in value:
            yield from _contents(part)
    elif isinstance(value, int | float | str | np.dtype | enum.Enum | None):
        yield value
    elif hasattr(value, "__array__") and not isinstance(value, type):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if is_key else value)
        yield from (array.shape, array.dtype, array.tobytes())


def users_code(config: Config) -> Iterator[Any]:
    """The classes and functions in `config` that are not this package's."""
    yield from (cls for cls in type(config).__mro__ if not _is_ours(cls))
    for field in dataclasses.fields(config):
        value = getattr(config, field.name)
        if isinstance(value, Config):
            yield from users_code(value)
        elif callable(value) and not _is_ours(value):
            yield value


def _is_ours(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in (
        "lwr_jax",
        "gymnasium",
        "abc",
        "builtins",
        "typing",
    )


def simulator_code(task: Environment) -> list[Any]:
    """The user's own classes and function behind a task that runs in Python."""
    if not (make := task.simulator_factory()):
        return []
    with make() as world:
        classes = [*type(world).__mro__, *type(world.unwrapped).__mro__]
    return [code for code in (*classes, *users_code(task)) if not _is_ours(code)]


def source_digest(code: Iterable[Any]) -> str | None:
    """Of the source of some classes and functions, less its comments. None if that is not found."""
    with contextlib.suppress(OSError, TypeError, SyntaxError):
        sources = map(inspect.getsource, set(code))
        return digest(sorted(ast.unparse(ast.parse(textwrap.dedent(source))) for source in sources))
    return None


@functools.cache
def package_digest() -> str:
    """Of this package's source. Its version would not tell two commits apart."""
    return digest(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))[:16]


def toolchain() -> str:
    """What a trace depends on besides the user's code."""
    return f"lwr_jax {package_digest()}, jax {jax.__version__}, {jax.default_backend()}"


def same_code(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Compare two records of `source` and `traces`: by trace if they share a toolchain, or else by source."""
    if shared := a.get("traces", {}).keys() & b.get("traces", {}).keys():
        return all(a["traces"][name] == b["traces"][name] for name in shared)
    return a.get("source") is None or b.get("source") is None or a["source"] == b["source"]
