"""Tasks and agents that the user names or gives, other than the presets."""

import inspect
import pkgutil
from typing import Any

from lwr_jax.envs import Environment, Gymnasium, Gymnax
from lwr_jax.errors import UsageError


def imported(name: str, kind: type) -> Any:
    """The instance of `kind` that `module:Name` gives: it names one, or something that makes one."""
    found = _made(_resolved(name), name, kind)
    if not isinstance(found, kind):
        raise UsageError(f"{name} must give an instance of {kind.__name__}; got {found!r}")
    return found


def named_task(name: str) -> Environment:
    """The task `gymnasium:ID`, `gymnax:ID` or `module:Name`, which may also make a Gymnasium environment."""
    source, _, rest = name.partition(":")
    if source in ("gymnasium", "gymnax"):
        return (Gymnasium if source == "gymnasium" else Gymnax).make(rest)
    found = _resolved(name)
    made = _made(found, name, Environment)
    if isinstance(made, Environment):
        return made
    getattr(made, "close", lambda: None)()
    return as_task(found)


def as_task(task: Any) -> Environment:
    """`task`, or the task for it if it is a function or class that makes a Gymnasium environment."""
    if isinstance(task, Environment):
        return task
    if not callable(task) or (inspect.isclass(task) and issubclass(task, Environment)):
        raise UsageError(
            "task must be a name, an instance of lwr_jax.envs.Environment, or a function that makes a "
            f"Gymnasium environment; got {task!r}"
        )
    return Gymnasium.make(task)


def _resolved(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {name}: {error}") from error


def _made(found: Any, name: str, kind: type) -> Any:
    try:
        return found() if callable(found) and not isinstance(found, kind) else found
    except TypeError as error:
        raise UsageError(f"cannot make {name} without arguments: {error}") from error
