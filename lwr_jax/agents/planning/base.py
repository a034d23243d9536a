"""The loop that the planning agents share: remember every step, and plan on a model between episodes."""

import abc
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax.agents.base import Agent
from lwr_jax.agents.planning import lattice_plan, policy_gradient, regression, replay, schedule
from lwr_jax.agents.planning.actions import Actions, describe
from lwr_jax.agents.planning.chart import first_chart
from lwr_jax.agents.planning.lattice_plan import EXPLORING, GREEDY, MOST_COORDINATES, LatticePlan
from lwr_jax.agents.planning.policy_gradient import ActorCritic, PolicyGradient
from lwr_jax.agents.planning.replay import Replay, Step, Transitions
from lwr_jax.agents.planning.schedule import Schedule
from lwr_jax.agents.planning.value_iteration import ValueIteration
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.config import setting
from lwr_jax.envs.base import Outcome, Spaces
from lwr_jax.errors import UsageError

# Actions are all random in the first episode. A gradient needs more: so many steps an input of the model.
MOST_RANDOM_EPISODES = 10
RANDOM_STEPS_AN_INPUT = 30
# An exploring episode breaks off into a random action with this chance. It holds it for n or more steps with
# a chance of about 1 / n, which carries it farther than independent draws would (εz-greedy exploration).
EXPLORING_CHANCE, LONGEST_HOLD = 0.05, 16
MOST_LATTICE_CHOICES = 32
# A gradient only improves on the last plan, where a lattice solves the model, so its pauses are shorter.
GRADIENT_PAUSE = 0.65


class PlanningState(NamedTuple):
    """A plan that the spaces rule out is None. Where they leave both, the data decide."""

    actions: Actions
    replay: Replay
    schedule: Schedule
    lattice: LatticePlan | None
    gradient: ActorCritic | None
    on_lattice: Array  # [] which of the two is in use
    actor: Any  # a subclass's own way to act on the lattice's values
    error: Array  # [2] of the last model: see `Model.error`
    observation: Array  # [observation] where the last action was taken
    action: Array  # [action] that action
    held: Array  # [] steps for which to go on repeating it
    terminated: Array  # [] by the last step


class PlanningAgent(Agent):
    """Learns a locally weighted model of its task, and plans on it."""

    epsilon: float = setting(0.0, "chance ε of a random action, when not exploring", low=0, high=1)
    slowing: float = setting(0.3, "pause between plans, as a share of the episodes so far", low=0)
    capacity: int = setting(16384, "most steps remembered", low=64, high=2**18)
    units: int = setting(0, "local models of the dynamics; 0 chooses", low=0, high=1024)
    width: float = setting(0.9, "of their fields, over a sample's distance to the nearest", positive=True)
    solver: str = setting("auto", "how to plan", choices=("auto", "lattice", "gradient"))
    nodes: int = setting(0, "most points of the lattice; 0 chooses", low=0, high=2**22)
    levels: int = setting(5, "values of each continuous action that the lattice compares", low=2, high=64)
    angles: int = setting(0, "leading (cos, sin) pairs; declaring them makes a lattice cheaper", low=0)
    critic: ValueIteration = setting(ValueIteration(), "planning on a lattice")
    gradient: PolicyGradient = setting(PolicyGradient(), "planning by policy gradient")

    @abc.abstractmethod
    def untrained_actor(self, plan: LatticePlan) -> Any:
        """What `follow` needs besides the plan itself."""

    @abc.abstractmethod
    def fit_actor(self, actor: Any, plan: LatticePlan, seen: Transitions) -> Any:
        """`actor` brought up to date with a new `plan`, which was made from `seen`."""

    @abc.abstractmethod
    def follow(self, actor: Any, plan: LatticePlan, point: Array) -> Array:
        """The frozen policy's action [action] at a `point` [dimension] of the lattice's unit cube."""

    def init(self, key: Array, spaces: Spaces) -> PlanningState:
        actions, size = describe(spaces.actions), len(spaces.observations.low)
        angles, needs_gradient = self._solvers(spaces, actions)
        lattice = None
        if angles is not None:
            chart = first_chart(spaces.observations, angles, declared=self.angles > 0)
            lattice = lattice_plan.untrained(chart, actions, self.nodes, self.levels, self.units)
        return PlanningState(
            actions,
            replay.empty(self.capacity, size, actions.code_size),
            schedule.first_schedule(),
            lattice,
            policy_gradient.untrained(key, size, actions, self.units) if needs_gradient else None,
            on_lattice=jnp.array(not needs_gradient),
            actor=lattice and self.untrained_actor(lattice),
            error=jnp.zeros(2),
            observation=jnp.zeros(size),
            action=jnp.zeros(actions.size),
            held=jnp.zeros(()),
            terminated=jnp.array(False),
        )

    def _solvers(self, spaces: Spaces, actions: Actions) -> tuple[int | None, bool]:
        """The angles of the lattice, or None if there is to be none, and whether there is an actor-critic."""
        size = len(spaces.observations.low)
        if 2 * self.angles > size:
            raise UsageError(f"angles must be at most {size // 2} here; got {self.angles}")
        if self.solver != "auto":
            return (self.angles, False) if self.solver == "lattice" else (None, True)
        angles = self.angles or max(size - MOST_COORDINATES, 0)
        bounded = np.isfinite(spaces.observations).all(0).sum()
        choices = len(actions.codes) or 5**actions.size
        if (
            size - angles > MOST_COORDINATES
            or 2 * (angles - self.angles) > bounded
            or choices > MOST_LATTICE_CHOICES
        ):
            return None, True
        coarse = size - angles + actions.size > MOST_COORDINATES and not self.nodes
        return angles, coarse or angles > self.angles

    def noise(self, key: Array, spaces: Spaces, steps: int) -> Array:
        """Whether to act at random, for how long, and how."""
        return jax.random.uniform(key, (steps, 2 + describe(spaces.actions).size))

    def begin(self, state: PlanningState, observation: Array, noise: Array) -> tuple[PlanningState, Array]:
        state = state._replace(replay=replay.begin(state.replay), held=jnp.zeros_like(state.held))
        return self._act(state, observation, noise)

    def step(self, state: PlanningState, outcome: Outcome, noise: Array) -> tuple[PlanningState, Array]:
        code = state.actions.encode(state.action[:, None])[:, 0]
        taken = Step(state.observation, code, outcome.observation, outcome.reward)
        remembered = replay.add(state.replay, taken, outcome.terminated)
        return self._act(
            state._replace(replay=remembered, terminated=outcome.terminated), outcome.observation, noise
        )

    def finish(self, state: PlanningState) -> PlanningState:
        return state._replace(schedule=schedule.after_episode(state.schedule, state.terminated))

    def plan_due(self, state: PlanningState) -> Array:
        return state.schedule.episodes >= state.schedule.next_plan

    def plan(self, state: PlanningState) -> PlanningState:
        remembered, seen = replay.recall(state.replay, len(state.observation))
        view, on_lattice = schedule.outlook(seen), state.on_lattice
        if state.lattice:
            chart, found = (state.lattice.chart, True) if self.angles else state.lattice.chart.paired(seen)
            # A coarse lattice searches better, and a gradient controls more finely.
            if state.gradient:
                on_lattice = found & (view.sparse | (state.actions.discrete and state.lattice.lattice.fine))

        def by_lattice() -> PlanningState:
            assert state.lattice
            bonus = schedule.bonus(state.schedule, view)
            plan, error = lattice_plan.improve(
                state.lattice, self.critic, chart, seen, state.actions, self.width, bonus
            )
            return state._replace(lattice=plan, actor=self.fit_actor(state.actor, plan, seen), error=error)

        def by_gradient() -> PlanningState:
            assert state.gradient
            plan, error = self.gradient.improve(state.gradient, seen, state.actions, self.width)
            return state._replace(gradient=plan, error=error)

        planned = _either(state._replace(on_lattice=on_lattice), by_lattice, by_gradient)
        view = view._replace(searching=view.searching & on_lattice, goals=view.goals * on_lattice)
        following = schedule.after_plan(
            state.schedule, view, self.slowing * jnp.where(on_lattice, 1, GRADIENT_PAUSE)
        )
        return planned._replace(replay=remembered, schedule=following, on_lattice=on_lattice)

    def greedy(self, state: PlanningState, observation: Array) -> Array:
        return state.actions.for_task(self._advice(state, observation, jnp.array(False)))

    def state_value(self, state: PlanningState, observation: Array) -> Array:
        def by_lattice() -> Array:
            assert state.lattice
            return state.lattice.options(state.lattice.locate(observation), GREEDY).max()

        def by_gradient() -> Array:
            assert state.gradient
            mean_reward = regression.predict_one(state.gradient.fields, state.gradient.critic, observation)
            return mean_reward[0] / (1 - self.gradient.discount)

        return _either(state, by_lattice, by_gradient)

    def receptive_fields(self, state: PlanningState) -> ReceptiveFields | None:
        plan = state.lattice if state.on_lattice else state.gradient
        assert plan
        return plan.fields.view("the model" if state.on_lattice else "the model and the actor", self.angles)

    def report_notes(self, states: Iterable[PlanningState]) -> list[str]:
        measured = [(*state.error, state.on_lattice) for state in states if state.replay.added]
        if not measured:
            return []
        moves, reward, on_lattice = np.median(np.array(measured, float), 0)
        return [
            f"The agent plans {'on a lattice' if on_lattice else 'by policy gradient'}. On held-out steps, "
            f"its model's squared error is {moves:.2g} of the moves' variance "
            f"and {reward:.2g} of the reward's."
        ]

    def _advice(self, state: PlanningState, observation: Array, exploring: Array) -> Array:
        def by_lattice() -> Array:
            assert state.lattice
            plan, point = state.lattice, state.lattice.locate(observation)
            return lax.cond(
                exploring, lambda: plan.best(point, EXPLORING), lambda: self.follow(state.actor, plan, point)
            )

        def by_gradient() -> Array:
            assert state.gradient
            return state.gradient.best(observation, state.actions)

        return _either(state, by_lattice, by_gradient)

    def _act(self, state: PlanningState, observation: Array, noise: Array) -> tuple[PlanningState, Array]:
        inputs = len(observation) + state.actions.size
        exploring = state.schedule.episodes < state.schedule.exploring
        wanting = ~state.on_lattice & (state.replay.added < RANDOM_STEPS_AN_INPUT * inputs)
        ignorant = state.schedule.episodes < jnp.where(wanting, MOST_RANDOM_EPISODES, 1)
        chance = jnp.where(ignorant, 1, jnp.maximum(self.epsilon, exploring * EXPLORING_CHANCE))
        breaks_off = (state.held < 1) & (noise[0] < chance)
        held = jnp.where(
            breaks_off, jnp.where(exploring, 1 / jnp.maximum(noise[1], 1 / LONGEST_HOLD), 1), state.held
        )
        action = jnp.where(held >= 1, state.action, self._advice(state, observation, exploring))
        action = jnp.where(breaks_off, state.actions.random(noise[2:]), action)
        state = state._replace(observation=observation, action=action, held=jnp.maximum(held - 1, 0))
        return state, state.actions.for_task(action)


def _either(state: PlanningState, by_lattice: Any, by_gradient: Any) -> Any:
    """The result of the function for the plan that is in use."""
    if state.lattice and state.gradient:
        return lax.cond(state.on_lattice, by_lattice, by_gradient)
    return by_lattice() if state.lattice else by_gradient()
