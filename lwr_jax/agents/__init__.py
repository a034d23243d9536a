"""Agents behind one protocol."""

from lwr_jax.agents.base import Agent
from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.discretised import DiscretisedSarsa
from lwr_jax.agents.kfm.corrected import CorrectedKfm
from lwr_jax.agents.kfm.paper import PaperKfm
from lwr_jax.agents.planning import Planner, PlanningActorCritic
from lwr_jax.agents.sarsa import Sarsa
from lwr_jax.agents.views import NeuronMap, ReceptiveFields

__all__ = [
    "Agent",
    "Coordinates",
    "CorrectedKfm",
    "DiscretisedSarsa",
    "NeuronMap",
    "PaperKfm",
    "Planner",
    "PlanningActorCritic",
    "ReceptiveFields",
    "Sarsa",
]
