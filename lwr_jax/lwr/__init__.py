"""Locally weighted regression as pure functions. Callers add `jit`, `vmap` and `grad`."""

from lwr_jax.lwr.model import Config, Info, State, fit, init, predict, update

__all__ = ["Config", "Info", "State", "fit", "init", "predict", "update"]
