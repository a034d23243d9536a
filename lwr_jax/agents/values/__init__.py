"""Value functions behind one protocol."""

from lwr_jax.agents.values.base import Lesson, ValueFunction
from lwr_jax.agents.values.local_models import BlendedModels, PaperModels
from lwr_jax.agents.values.table import Table
from lwr_jax.agents.values.tiles import Tiles

__all__ = ["BlendedModels", "Lesson", "PaperModels", "Table", "Tiles", "ValueFunction"]
