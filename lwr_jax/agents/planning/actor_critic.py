"""Planning with continuous actions."""

from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.planning.base import MAX_TABLE, PlanningAgent, PlanningState
from lwr_jax.agents.planning.lattice import Lattice, side_within
from lwr_jax.agents.planning.regression import Fit, GridRegression
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Spaces
from lwr_jax.errors import UsageError

LESSONS_PER_SPACING = 2


class Actor(NamedTuple):
    fit: Fit  # of the action, scaled to [−1, 1]
    low: Array  # [action]
    high: Array  # [action]


@final
class PlanningActorCritic(PlanningAgent, tag="planning-actor-critic"):
    """The critic plans action values on the learnt model; the actor is a regression on its best actions."""

    actor: GridRegression = setting(
        GridRegression(units=400, width=0.4, initial_covariance=10.0, forgetting=1.0, sharing=0.0),
        "the local models of the action",
    )
    levels: int = setting(5, "values of each action that the critic compares", low=2, high=64)

    def init(self, key: Array, spaces: Spaces) -> PlanningState:
        if not isinstance(spaces.actions, Box):
            raise UsageError("PlanningActorCritic needs continuous actions, and this task's are discrete")
        low, high = spaces.actions.bounds("a planner's actor")
        levels = Lattice(self.levels, len(low), 0)
        if levels.size > MAX_TABLE:
            raise UsageError(f"levels={self.levels} makes {levels.size:,} actions to compare: too many")
        state = self.untrained(spaces.observations, _code(2 * levels.points() - 1).T)
        return state._replace(actor=Actor(self.actor.init(len(state.low), 0, len(low)), low, high))

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        """Whether to explore, then a random action."""
        assert isinstance(spaces.actions, Box)
        return jax.random.uniform(key, (steps, 1 + len(spaces.actions.low)))

    def choose(self, state: PlanningState, point: Array, chance: Array, noise: Array) -> tuple[Array, Array]:
        scaled = jnp.where(noise[0] < chance, 2 * noise[1:] - 1, self._advice(state, point))
        return _unscaled(state.actor, scaled), _code(scaled)

    def greedy(self, state: PlanningState, observation: Array) -> Array:
        return _unscaled(state.actor, self._advice(state, self.locate(state, observation)))

    def receptive_fields(self, state: PlanningState) -> ReceptiveFields:
        return self._fields(state, "the actor", self.actor, state.actor.fit)

    def after_planning(self, state: PlanningState) -> PlanningState:
        lattice, actions = self.lattice(state), len(state.actor.low)
        side = LESSONS_PER_SPACING * side_within(self.actor.units, lattice.dimensions) + 1

        def teach(fit: Fit, point: Array) -> tuple[Fit, None]:
            best = state.choices[self.action_values(state, point).argmax(), :actions]
            return self.actor.learn(fit, lattice, point, jnp.zeros(0), best, jnp.ones(actions, bool)), None

        blank = self.actor.init(lattice.dimensions, 0, actions)
        fit, _ = lax.scan(teach, blank, lattice._replace(side=side).points().T)
        return state._replace(actor=state.actor._replace(fit=fit))

    def _advice(self, state: PlanningState, point: Array) -> Array:
        return jnp.clip(self.actor.predict(state.actor.fit, self.lattice(state), point, jnp.zeros(0)), -1, 1)


def _code(scaled: Array) -> Array:
    """The square lets the model learn a cost of effort."""
    return jnp.concatenate([scaled, scaled**2])


def _unscaled(actor: Actor, scaled: Array) -> Array:
    return actor.low + (scaled + 1) / 2 * (actor.high - actor.low)
