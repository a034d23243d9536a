"""A plan on a lattice: its size, its state, and how to improve it and act on it."""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.planning import regression, simplex
from lwr_jax.agents.planning.actions import Actions
from lwr_jax.agents.planning.chart import Chart
from lwr_jax.agents.planning.lattice import Lattice, side_within
from lwr_jax.agents.planning.model import Fitting, fit_model
from lwr_jax.agents.planning.regression import Fields
from lwr_jax.agents.planning.replay import Step, Transitions
from lwr_jax.agents.planning.value_iteration import Tables, ValueIteration
from lwr_jax.agents.planning.world import forecast
from lwr_jax.errors import UsageError
from lwr_jax.loops import when

MOST_COORDINATES = 4
# By the number of coordinates: nodes along each axis, and local models. More are finer, and slower to plan.
SIDES, UNITS = {1: 128, 2: 64, 3: 24, 4: 15}, {1: 16, 2: 32, 3: 64, 4: 128}
USUAL_VALUES = 2**18  # with many actions, the lattice shrinks to hold no more action values than this
# Past these, a plan would take gigabytes or minutes.
LIMIT_OF_COORDINATES, LIMIT_OF_SIDE, LIMIT_OF_VALUES, LIMIT_OF_WORK = 8, 2048, 2**24, 2**27
GREEDY, EXPLORING = range(2)


class LatticePlan(NamedTuple):
    """Two policies: the `GREEDY` one, and the `EXPLORING` one, which is also paid for going somewhere new."""

    chart: Chart
    choices: Array  # [action, choice] the actions that are compared
    values: Array  # [policy, node]
    action_values: Array  # [policy, choice, node]
    fields: Fields  # of the last model, for pictures

    @property
    def lattice(self) -> Lattice:
        """The lattice that the tables lie on."""
        dimensions = len(self.chart.low)
        return Lattice(side_within(self.values.shape[1], dimensions), dimensions, self.chart.angles)

    def options(self, point: Array, policy: Array | int) -> Array:
        """The action values [choice] of `policy` at a `point` [dimension] of the unit cube."""
        corners = simplex.around(self.lattice, point)
        pairs = zip(corners.nodes, corners.weights, strict=True)
        return jnp.asarray(sum(weight * self.action_values[policy, :, node] for node, weight in pairs))

    def best(self, point: Array, policy: Array | int) -> Array:
        """The best action [action] of `policy` at a `point` [dimension] of the unit cube."""
        return self.choices[:, self.options(point, policy).argmax()]

    def locate(self, observation: Array) -> Array:
        """`observation` [observation] as a point [dimension] of the unit cube."""
        return self.chart.locate(observation[:, None])[:, 0]


def untrained(chart: Chart, actions: Actions, nodes: int, levels: int, units: int) -> LatticePlan:
    """A plan whose values are all 0, with at most `nodes` nodes. `nodes` and `units` may be 0, for automatic.

    `levels` values of each continuous action are compared. Raises a `UsageError` for an impossible size.
    """
    dimensions, count = len(chart.low), len(actions.codes) or levels**actions.size
    if dimensions > LIMIT_OF_COORDINATES:
        raise UsageError(
            f"a lattice cannot span {dimensions} observations; at most {LIMIT_OF_COORDINATES} are allowed"
        )
    usual = max(min(SIDES.get(dimensions, math.inf) ** dimensions, USUAL_VALUES // count), 2**dimensions)
    lattice = Lattice(side_within(nodes or int(usual), dimensions), dimensions, chart.angles)
    units = units or UNITS[min(dimensions, MOST_COORDINATES)]
    if lattice.side < 2:
        raise UsageError(f"nodes must be at least {2**dimensions} here; got {nodes}")
    if lattice.size * count > LIMIT_OF_VALUES:
        raise UsageError(f"{count:,} actions at {lattice.size:,} nodes are over {LIMIT_OF_VALUES:,} values")
    if actions.discrete:
        choices = jnp.arange(count, dtype=float)[None]
    else:
        choices = 2 * Lattice(levels, actions.size, 0).points() - 1
    fields, _ = regression.blank(len(chart.order), 0, units)
    return LatticePlan(
        chart, choices, jnp.zeros((2, lattice.size)), jnp.zeros((2, count, lattice.size)), fields
    )


def improve(
    plan: LatticePlan,
    critic: ValueIteration,
    chart: Chart,
    seen: Transitions,
    actions: Actions,
    width: float,
    bonus: Array,
) -> tuple[LatticePlan, Array]:
    """Fit a model to `seen` and plan on it.

    Args:
        plan: the last plan, whose values are carried over.
        critic: makes the backups.
        chart: with the pairs to read as angles. Its cube is fitted to `seen`.
        seen: the remembered steps.
        actions: the task's.
        width: of the model's fields.
        bonus: [] for a step from a place never visited. If it is 0, the two policies are the same.

    Returns:
        The new plan, and the model's `error` [2].
    """
    lattice = plan.lattice
    chart = chart.around(seen, lattice)
    units = plan.fields.centers.shape[1]
    most = min(LIMIT_OF_SIDE**lattice.dimensions, LIMIT_OF_WORK // (units + 32 * plan.choices.shape[1]))
    if lattice.size > most:
        raise UsageError(f"nodes must be at most {most:,} with these units and actions; got {lattice.size:,}")

    def moves_of(steps: Step) -> Array:
        return lattice.shortest(chart.locate(steps.following) - chart.locate(steps.observation))

    # A coarse lattice tallies no exceptions, so its model has to follow the data more closely.
    how = (
        Fitting(units, width, 1, robust=True)
        if lattice.fine
        else Fitting(units, 0.8 * width, 6, robust=False)
    )
    model = fit_model(seen, moves_of, how)
    world = forecast(model, seen, chart, lattice, actions.encode(plan.choices))
    before = simplex.around(lattice, plan.chart.locate(chart.observations(lattice.points())))

    def solve(last: Tables, policy: tuple[Array, Array, Array]) -> tuple[Tables, Tables]:
        values, own_bonus, needed = policy
        tables = when(needed, lambda _: critic.improve(before.read(values), lattice, world, own_bonus), last)
        return tables, tables

    policies = (plan.values, jnp.stack([0, bonus]), jnp.stack([True, bonus > 0]))
    _, tables = lax.scan(solve, Tables(plan.values[GREEDY], plan.action_values[GREEDY]), policies)
    return LatticePlan(chart, plan.choices, *tables, model.fields), model.error
