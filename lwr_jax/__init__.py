"""Locally weighted regression and reinforcement learning in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from lwr_jax.errors import RunFolderError, UsageError

if TYPE_CHECKING:
    from lwr_jax.api import load, sweep, train
    from lwr_jax.reporting.report import report
    from lwr_jax.sweeps.run import Run

__version__ = "0.2.0"
__all__ = ["Run", "RunFolderError", "UsageError", "load", "report", "sweep", "train"]

# Imported on first use, so that `lwr-jax --help` and `lwr_jax.reference` do not load JAX.
_HOMES = {"Run": "sweeps.run", "load": "api", "sweep": "api", "train": "api", "report": "reporting.report"}
_MODULES = ("agents", "envs", "kfm", "lwr", "reference", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return globals().setdefault(name, getattr(importlib.import_module(f"lwr_jax.{_HOMES[name]}"), name))
    if name in _MODULES:
        return importlib.import_module(f"lwr_jax.{name}")
    raise AttributeError(f"module 'lwr_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
