"""Errors that a user can put right. The command line prints them as one line."""

import difflib
from collections.abc import Iterable
from typing import Any


class UsageError(ValueError):
    """A name, value or request that cannot be honoured."""


class RunFolderError(UsageError):
    """A run folder that cannot be read, written or resumed."""


def unknown(kind: str, name: Any, allowed: Iterable[str]) -> UsageError:
    """The error for a `name` that is not among the `allowed` ones, with a guess at what was meant."""
    allowed = list(allowed)
    hint = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(str(name), allowed, 1))
    return UsageError(f"unknown {kind} {name!r}{hint}; allowed: {', '.join(allowed)}")
