"""Value functions behind one protocol."""

from lwr_jax.agents.values.adaptive import AdaptiveModels
from lwr_jax.agents.values.base import Lesson, ValueFunction
from lwr_jax.agents.values.blended import BlendedModels
from lwr_jax.agents.values.paper import PaperModels
from lwr_jax.agents.values.table import Table
from lwr_jax.agents.values.tiles import Tiles

__all__ = ["AdaptiveModels", "BlendedModels", "Lesson", "PaperModels", "Table", "Tiles", "ValueFunction"]
