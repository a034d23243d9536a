"""Adding and removing units within a fixed capacity, where `active` [unit] marks the slots in use.

A unit is added at an input that no field reaches. A unit splits in two when its errors are curved, along
the direction of greatest curvature. A unit goes when the blend would hardly change without it.

    evidence = growth.observe(rule, evidence, metric, offset, share, surprise, disagreement, kept)
    evidence, active = growth.prune(rule, evidence, active, noise)
    plan = growth.plan(rule, evidence, metric, distance, active, noise)
    # Only if plan.wanted, for instance in `loops.when`:
    centers, metric, evidence, move = growth.grow(rule, plan, centers, metric, evidence, x)
    coefficients = own_error.recenter(growth.inherit(plan, coefficients), move)
    active = active | plan.changed(len(active))

A model with no active unit adds its first in slot 0, with the metric that it finds there.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.config import Config, setting
from lwr_jax.lwr import rules, units

# A unit with more than this share has no neighbour that could stand in for it.
SOLE_SHARE = 0.99
# A unit this narrow never splits: repeated inputs would halve it without end.
NARROWEST = 1e7
# In a full model, a unit may take the slot of one whose removal would cost this many times less error.
DISPLACEMENT_RATIO = 4.0
POWER_ITERATIONS = 8


class Rule(Config, tag="growth-rule"):
    """When units are added, split and removed. Counts are of samples, each weighted by the unit's share."""

    novelty: float = setting(14.0, "a unit is added where every dᵀDd exceeds this plus 4 an input", low=0)
    split_after: float = setting(6.0, "samples before a unit may split, over √(inputs + 1)", positive=True)
    significance: float = setting(1.5, "z-score of the errors' curvature at which a unit splits")
    patience: float = setting(3.0, "multiple of that wait after which it splits regardless", low=1)
    separation: float = setting(1.15, "distance of each half from the old centre, in field widths", low=0)
    narrowing: float = setting(1.5, "factor on the halves' dᵀDd along the split", low=1)
    trial: float = setting(12.0, "samples over which a unit's worth is judged, over inputs + 1", low=2)
    least_worth: float = setting(0.01, "a unit goes if that adds less than this part of the noise", low=0)

    def reach(self, inputs: int) -> float:
        """The dᵀDd beyond which an input is new."""
        return self.novelty + 4 * inputs

    def horizon(self, inputs: int) -> float:
        """The dᵀDd beyond which a sample can teach a unit nothing."""
        return 5 * self.reach(inputs)


class Evidence(NamedTuple):
    age: Array  # [unit] samples since the unit was added or split
    curvature: Array  # [input, input, unit] Σ share e d dᵀ
    score: Array  # [unit] how well the curvature so far has foretold each next error
    score_variance: Array  # [unit] its variance if errors were noise
    worth: Array  # [unit] mean squared change of the blend without the unit, where it is active
    exposure: Array  # [unit] samples that the worth rests on


class Plan(NamedTuple):
    parent: Array  # [] the nearest unit
    slot: Array  # [] where the new unit goes
    wanted: Array  # [] whether to grow at all
    novel: Array  # [] the new unit goes at the input; otherwise the parent splits
    first: Array  # [] there is no parent
    full: Array  # [] a unit was called for and no slot was free

    def changed(self, capacity: int) -> Array:
        """The slots that `grow` writes."""
        index = jnp.arange(capacity)
        return (index == self.slot) | ((index == self.parent) & ~self.novel)


def no_evidence(inputs: int, capacity: int) -> Evidence:
    zeros = jnp.zeros(capacity)
    return Evidence(zeros, jnp.zeros((inputs, inputs, capacity)), zeros, zeros, zeros, zeros)


def observe(
    rule: Rule,
    evidence: Evidence,
    metric: Array,
    offset: Array,
    share: Array,
    surprise: Array,
    disagreement: Array,
    kept: Array | float,
) -> Evidence:
    """Record one sample. `share` [unit] is w / Σw, and 0 in empty slots.

    `surprise` is the blend's error over the noise's standard deviation, `disagreement` [unit] is (ŷₖ − ŷ)²,
    and `kept` [unit] is the fraction of the record of curvature that is not forgotten.
    """
    pulled, error = units.contract(metric, offset), share * surprise
    agreement = error * units.squared_distances(evidence.curvature, pulled)
    presence = jnp.minimum(4 * share, 1)
    exposure = jnp.minimum(evidence.exposure + presence, rule.trial * (len(offset) + 1))
    loss = disagreement * jnp.square(share / jnp.maximum(1 - share, 1 - SOLE_SHARE))
    loss = jnp.where(share > SOLE_SHARE, 1, loss)
    return Evidence(
        age=evidence.age + share,
        curvature=evidence.curvature * kept + error * offset[:, None] * offset,
        score=evidence.score * kept + agreement,
        score_variance=evidence.score_variance * kept**2 + agreement**2,
        worth=evidence.worth + (presence > 1e-6) * (loss - presence * evidence.worth) / (exposure + 1),
        exposure=exposure,
    )


def prune(rule: Rule, evidence: Evidence, active: Array, noise: Array) -> tuple[Evidence, Array]:
    """Remove at most one unit. `noise` [unit] is the running mean of the blend's e² near each."""
    trial = rule.trial * (len(evidence.curvature) + 1)
    useless = active & (evidence.exposure >= trial) & (evidence.worth < rule.least_worth * noise)
    removed = useless & (jnp.arange(len(active)) == _least(evidence.worth, useless))
    # Twins each look useless while the other stands, so the rest must prove themselves a while longer.
    exposure = jnp.minimum(evidence.exposure, jnp.where(useless.any(), 0.7, 1) * trial)
    return evidence._replace(exposure=exposure), active & ~removed


def plan(rule: Rule, evidence: Evidence, metric: Array, distance: Array, active: Array, noise: Array) -> Plan:
    """Decide whether to grow, given each unit's dᵀDd at the latest input."""
    inputs, parent, first = len(metric), _least(distance, active), ~active.any()
    novel = first | (distance[parent] > rule.reach(inputs))
    wait, age = rule.split_after * (inputs + 1) ** 0.5, evidence.age[parent]
    curved = evidence.score[parent] > rule.significance * jnp.sqrt(evidence.score_variance[parent])
    ripe = (age > wait * jnp.where(curved, 1, rule.patience)) & (metric[..., parent].max() < NARROWEST)
    free = ~active.all()
    cost = jnp.where(active, noise + evidence.worth, 0)
    slot = _least(cost, first | (jnp.arange(len(active)) != parent))
    urgent = (distance[parent] > rule.horizon(inputs)) | (noise[parent] > DISPLACEMENT_RATIO * cost[slot])
    wanted = (novel | ripe) & (free | urgent) & (novel | (slot != parent))
    return Plan(parent, slot, wanted, novel, first, (novel | (ripe & curved)) & ~free)


def inherit(plan: Plan, array: Array) -> Array:
    """`array` [..., unit] with the parent's values in the new slot."""
    return jnp.where(jnp.arange(array.shape[-1]) == plan.slot, _column(array, plan.parent), array)


def grow(
    rule: Rule, plan: Plan, centers: Array, metric: Array, evidence: Evidence, x: Array
) -> tuple[Array, Array, Evidence, Array]:
    """The new centres, metric and evidence, and how far each centre lies from the one it inherited."""
    index, changed = jnp.arange(centers.shape[1]), plan.changed(centers.shape[1])
    offset, own = units.offsets(_column(centers, plan.parent), x), _column(metric, plan.parent)
    axis = _most_curved(_column(evidence.curvature, plan.parent), own, offset)
    step = jnp.where(plan.novel, offset, rule.separation * axis)
    move = jnp.where(changed, jnp.where(index == plan.slot, step, -step), 0)
    # A unit far from the rest starts wide, so that unknown bounds are covered in few steps.
    widening = jnp.minimum(0.5, rule.horizon(len(x)) / (units.squared_distances(own, offset) + 1))
    narrowed = rules.stretch(own, axis, jnp.full(1, rule.narrowing - 1, own.dtype))
    new_metric = jnp.where(plan.novel, own * jnp.where(plan.first, 1, widening), narrowed)
    worth = jnp.where(changed & plan.novel, 0, inherit(plan, evidence.worth))
    evidence = Evidence(*(jnp.where(changed, 0, array) for array in evidence))._replace(worth=worth)
    return inherit(plan, centers) + move, jnp.where(changed, new_metric, metric), evidence, move


def _most_curved(curvature: Array, metric: Array, start: Array) -> Array:
    """The leading principal Hessian direction of one unit's errors, one field width long."""

    def iterate(_: int, axis: Array) -> Array:
        axis = units.contract(curvature, units.contract(metric, axis)) + 1e-6 * axis
        return axis * lax.rsqrt(units.squared_distances(metric, axis) + 1e-30)

    nudge = 1e-3 * lax.rsqrt(units.diagonals(metric))
    return lax.fori_loop(0, POWER_ITERATIONS, iterate, start + nudge)


def _least(values: Array, among: Array) -> Array:
    return rules.most_active(units.masked(values, among), 1)[0]


def _column(array: Array, unit: Array) -> Array:
    return lax.dynamic_index_in_dim(array, unit, array.ndim - 1)
