"""Agents that learn local linear models of their task and plan on them."""

from lwr_jax.agents.planning.actor_critic import PlanningActorCritic
from lwr_jax.agents.planning.critic import ValueIteration
from lwr_jax.agents.planning.planner import Planner
from lwr_jax.agents.planning.regression import GridRegression
from lwr_jax.agents.planning.world import WorldModel

__all__ = ["GridRegression", "Planner", "PlanningActorCritic", "ValueIteration", "WorldModel"]
