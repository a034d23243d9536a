"""Agents that learn a locally weighted model of their task and plan on it."""

from lwr_jax.agents.planning.actor_critic import PlanningActorCritic
from lwr_jax.agents.planning.planner import Planner
from lwr_jax.agents.planning.policy_gradient import PolicyGradient
from lwr_jax.agents.planning.value_iteration import ValueIteration

__all__ = ["Planner", "PlanningActorCritic", "PolicyGradient", "ValueIteration"]
