"""The learner that finds how many units to use, where and how wide, from rows in any order."""

from lwr_jax.lwr.adaptive.learner import Adaptive, empty
from lwr_jax.lwr.adaptive.state import AdaptiveState

__all__ = ["Adaptive", "AdaptiveState", "empty"]
