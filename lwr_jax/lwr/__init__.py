"""Locally weighted regression as pure functions. Callers add `jit`, `vmap` and `grad`."""

from lwr_jax.lwr.adaptive import Adaptive, empty
from lwr_jax.lwr.batch import Refinement, refine
from lwr_jax.lwr.inspection import LocalModels, local_models, relevance
from lwr_jax.lwr.model import Info, State, with_capacity
from lwr_jax.lwr.online import fit, update
from lwr_jax.lwr.paper import Config, init
from lwr_jax.lwr.prediction import coverage, deviation, jacobian, predict
from lwr_jax.lwr.storage import load, save

__all__ = [
    "Adaptive",
    "Config",
    "Info",
    "LocalModels",
    "Refinement",
    "State",
    "coverage",
    "deviation",
    "empty",
    "fit",
    "init",
    "jacobian",
    "load",
    "local_models",
    "predict",
    "refine",
    "relevance",
    "save",
    "update",
    "with_capacity",
]
