"""The multi-winners KFM associative memory as pure functions. Callers add `jit` and `vmap`."""

from lwr_jax.kfm.memory import Config, State, fix, init, semi_fix
from lwr_jax.kfm.recalling import Recall, Winners, blend, compete, recall
from lwr_jax.kfm.storing import MapFullWarning, fit, store
from lwr_jax.kfm.writing import Info, forget, write

__all__ = [
    "Config",
    "Info",
    "MapFullWarning",
    "Recall",
    "State",
    "Winners",
    "blend",
    "compete",
    "fit",
    "fix",
    "forget",
    "init",
    "recall",
    "semi_fix",
    "store",
    "write",
]
