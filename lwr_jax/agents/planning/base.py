"""The loop that the planning agents share: learn a model at every step, and plan between episodes."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.planning import simplex
from lwr_jax.agents.planning.critic import Plan, ValueIteration
from lwr_jax.agents.planning.lattice import Lattice, side_within
from lwr_jax.agents.planning.regression import Fit, GridRegression
from lwr_jax.agents.planning.world import Experience, WorldModel
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import setting
from lwr_jax.envs.base import Box, Outcome
from lwr_jax.errors import UsageError

MAX_DIMENSIONS, MAX_TABLE = 8, 2**24
LONGEST_PAUSE = 25  # episodes between plans, so that a changed task is still noticed


class PlanningState(NamedTuple):
    low: Array  # [dimension] the lattice's corners, in the agent's coordinates
    high: Array  # [dimension]
    choices: Array  # [choice, code] the actions that a plan compares, as the model sees them
    experience: Experience
    plan: Plan
    actor: Any  # None if the agent acts on the plan itself
    point: Array  # [dimension] where the last action was taken, in the unit cube
    code: Array  # [code] that action
    episodes: Array  # []
    terminations: Array  # [] episodes that ended before their step limit
    next_plan: Array  # [] the episode after which to plan again


class PlanningAgent(Agent):
    """Subclasses say how actions are coded and chosen."""

    epsilon: float = setting(
        0.0, "chance ε of a random action, once the first episodes are over", low=0, high=1
    )
    warm_up: float = setting(1.0, "episodes in which the further chance falls from 1 to 1/4", positive=True)
    nodes: int = setting(4096, "most points at which values are planned, on a lattice", low=2, high=2**22)
    slowing: float = setting(0.2, "pause between plans, as a share of the episodes so far", low=0)
    coordinates: Coordinates = setting(Coordinates(), "what the lattice and the units span")
    model: WorldModel = setting(WorldModel(), "what is learnt from experience")
    critic: ValueIteration = setting(ValueIteration(), "how values are planned")

    def choose(self, state: PlanningState, point: Array, chance: Array, noise: Array) -> tuple[Array, Array]:
        """An action, random with the given chance, and its code."""
        raise NotImplementedError

    def after_planning(self, state: PlanningState) -> PlanningState:
        return state

    def untrained(self, observations: Box, choices: Array) -> PlanningState:
        low, high = self.coordinates.box(observations).bounds("a planner's lattice")
        lattice = self._lattice(len(low))
        if len(low) > MAX_DIMENSIONS:
            raise UsageError(
                f"a lattice cannot span {len(low)} observations; at most {MAX_DIMENSIONS} are allowed"
            )
        if lattice.side < 2:
            raise UsageError(f"nodes must be at least {2 ** len(low)} here; got {self.nodes}")
        if lattice.size * len(choices) > MAX_TABLE:
            raise UsageError(
                f"{len(choices):,} actions at {lattice.size:,} nodes are over {MAX_TABLE:,} values"
            )
        experience, plan = self.model.init(lattice, choices.shape[1]), self.critic.init(lattice, len(choices))
        return PlanningState(low, high, choices, experience, plan, None, low, choices[0], *[jnp.int32(0)] * 3)

    def begin(self, state: PlanningState, observation: Array, noise: Array) -> tuple[PlanningState, Array]:
        return self._act(state, self.locate(state, observation), noise)

    def step(self, state: PlanningState, outcome: Outcome, noise: Array) -> tuple[PlanningState, Array]:
        arrival = self.locate(state, outcome.observation)
        experience = self.model.observe(
            state.experience,
            self.lattice(state),
            state.point,
            state.code,
            outcome._replace(observation=arrival),
        )
        state = state._replace(experience=experience, terminations=state.terminations + outcome.terminated)
        return self._act(state, arrival, noise)

    def finish(self, state: PlanningState) -> PlanningState:
        return state._replace(episodes=state.episodes + 1)

    def plan_due(self, state: PlanningState) -> Array:
        return state.episodes >= state.next_plan

    def plan(self, state: PlanningState) -> PlanningState:
        forecast = self.model.forecast(state.experience, self.lattice(state), state.choices)
        pause = jnp.minimum(1 + state.episodes * self.slowing, LONGEST_PAUSE).astype(jnp.int32)
        state = state._replace(
            plan=self.critic.improve(state.plan, self.lattice(state), forecast, state.terminations),
            experience=self.model.age(state.experience),
            next_plan=state.episodes + pause,
        )
        return self.after_planning(state)

    def state_value(self, state: PlanningState, observation: Array) -> Array:
        return self.action_values(state, self.locate(state, observation)).max()

    def receptive_fields(self, state: PlanningState) -> ReceptiveFields:
        return self._fields(state, "the dynamics model", self.model.dynamics, state.experience.fit)

    def _fields(
        self, state: PlanningState, name: str, regression: GridRegression, fit: Fit
    ) -> ReceptiveFields:
        low, extent = np.asarray(state.low), np.asarray(state.high - state.low)
        metric = np.diag((regression.deviation(len(extent)) * extent) ** -2.0)[..., None]
        centers = low[:, None] + extent[:, None] * np.asarray(fit.centers)
        return ReceptiveFields(
            name, centers, np.repeat(metric, centers.shape[1], -1), self.coordinates.angles
        )

    def lattice(self, state: PlanningState) -> Lattice:
        return self._lattice(len(state.low))

    def locate(self, state: PlanningState, observation: Array) -> Array:
        return (self.coordinates.read(observation) - state.low) / (state.high - state.low)

    def action_values(self, state: PlanningState, point: Array) -> Array:
        """[choice]"""
        return jax.vmap(simplex.around(self.lattice(state), point).read)(state.plan.action_values)

    def _lattice(self, dimensions: int) -> Lattice:
        return Lattice(side_within(self.nodes, dimensions), dimensions, self.coordinates.angles)

    def _act(self, state: PlanningState, point: Array, noise: Array) -> tuple[PlanningState, Array]:
        chance = self.epsilon + (1 - self.epsilon) / (1 + state.episodes / self.warm_up) ** 2
        action, code = self.choose(state, point, chance, noise)
        return state._replace(point=point, code=code), action
