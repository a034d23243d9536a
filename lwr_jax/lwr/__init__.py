"""Locally weighted regression as pure functions. Callers add `jit`, `vmap` and `grad`."""

from lwr_jax.lwr.adaptive import Adaptive, empty
from lwr_jax.lwr.online import fit, update
from lwr_jax.lwr.paper import Config, init
from lwr_jax.lwr.prediction import coverage, deviation, jacobian, predict
from lwr_jax.lwr.refinement import Refinement, refine
from lwr_jax.lwr.state import Info, State, with_capacity
from lwr_jax.lwr.storage import load, save

__all__ = [
    "Adaptive",
    "Config",
    "Info",
    "Refinement",
    "State",
    "coverage",
    "deviation",
    "empty",
    "fit",
    "init",
    "jacobian",
    "load",
    "predict",
    "refine",
    "save",
    "update",
    "with_capacity",
]
