"""The planner with a policy that is always continuous in the observation."""

from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.numerics import draw_evenly
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.base import PlanningAgent, PlanningState
from lwr_jax.agents.planning.lattice_plan import GREEDY, LatticePlan
from lwr_jax.agents.planning.regression import Coefficients, Fields
from lwr_jax.agents.planning.replay import Transitions
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Spaces
from lwr_jax.errors import UsageError

LESSONS, JITTER, WIDTH = 4096, 0.04, 0.7  # the jitter is a share of the lattice's range


class Actor(NamedTuple):
    """A regression of the action, scaled to [−1, 1], over the lattice's unit cube."""

    fields: Fields
    coefficients: Coefficients


@final
class PlanningActorCritic(PlanningAgent, tag="planning-actor-critic"):
    """`Planner` for continuous actions. On a lattice, it follows a regression on the best planned actions."""

    actor_units: int = setting(256, "local models of the action, on a lattice", low=1, high=2**16)

    def init(self, key: Array, spaces: Spaces) -> PlanningState:
        if not isinstance(spaces.actions, Box):
            raise UsageError("PlanningActorCritic needs continuous actions, and this task's are discrete")
        return super().init(key, spaces)

    def untrained_actor(self, plan: LatticePlan) -> Actor:
        return Actor(*regression.blank(plan.lattice.dimensions, len(plan.choices), self.actor_units))

    def fit_actor(self, actor: Actor, plan: LatticePlan, seen: Transitions) -> Actor:
        points = plan.chart.locate(seen.raw.observation[:, draw_evenly(seen.coverage, LESSONS)])
        points += JITTER * jax.random.normal(jax.random.key(0), points.shape, points.dtype)
        best = jax.vmap(lambda point: plan.best(point, GREEDY), 1, 1)(points)
        weight = jnp.ones_like(points[0])
        fields = regression.place(points, weight, self.actor_units, WIDTH)
        return Actor(fields, regression.fit(fields, regression.design(fields, points), best, weight, 2))

    def follow(self, actor: Actor, plan: LatticePlan, point: Array) -> Array:
        return jnp.clip(regression.predict_one(*actor, point), -1, 1)
