"""A task or agent that the user names as `module:Class`."""

import pkgutil
from typing import Any

from lwr_jax.errors import UsageError


def imported(name: str, kind: type) -> Any:
    """The instance of `kind` that `name` gives: it names one, or a class or function that makes one."""
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"cannot import {name}: {error}") from error
    try:
        found = found() if callable(found) and not isinstance(found, kind) else found
    except TypeError as error:
        raise UsageError(f"cannot make {name} without arguments: {error}") from error
    if not isinstance(found, kind):
        raise UsageError(f"{name} must give an instance of {kind.__name__}; got {found!r}")
    return found
