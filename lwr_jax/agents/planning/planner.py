"""The default agent."""

from typing import final

from jax import Array

from lwr_jax.agents.planning.base import PlanningAgent
from lwr_jax.agents.planning.lattice_plan import GREEDY, LatticePlan
from lwr_jax.agents.planning.replay import Transitions


@final
class Planner(PlanningAgent, tag="planner"):
    """Learns a locally weighted model of its task, plans on it, and takes the best planned action."""

    def untrained_actor(self, plan: LatticePlan) -> None:
        return None

    def fit_actor(self, actor: None, plan: LatticePlan, seen: Transitions) -> None:
        return None

    def follow(self, actor: None, plan: LatticePlan, point: Array) -> Array:
        return plan.best(point, GREEDY)
