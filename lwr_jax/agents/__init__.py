"""Agents behind one protocol."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.coordinates import Coordinates, SarsaInCoordinates
from lwr_jax.agents.kfm.corrected import CorrectedKfm
from lwr_jax.agents.kfm.paper import PaperKfm
from lwr_jax.agents.planning import Planner, PlanningActorCritic
from lwr_jax.agents.sarsa import Sarsa

__all__ = [
    "Agent",
    "Coordinates",
    "CorrectedKfm",
    "PaperKfm",
    "Planner",
    "PlanningActorCritic",
    "Sarsa",
    "SarsaInCoordinates",
]
