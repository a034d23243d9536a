"""Adding and removing units within a fixed capacity, where `active` [unit] marks the slots in use.

A unit is added at an input that no field reaches. A unit splits in two when its errors are curved, along
the direction of greatest curvature. A unit goes when the blend would hardly change without it.

A learner calls `observe` on every sample, and `revise` whenever units may come and go.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.branches import skip_unless
from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.sums import contract
from lwr_jax.config import Config, setting
from lwr_jax.lwr import rules, units

# A unit with more than this share has no neighbour that could stand in for it.
SOLE_SHARE = 0.99
# A unit this narrow never splits: repeated inputs would halve it without end.
NARROWEST = 1e10
# The ratio of errors at which a unit takes another's slot though its errors may be mere noise.
PLAIN_EVICTION = 4.0
POWER_ITERATIONS = 8


@final
class Rule(Config, tag="growth-rule"):
    """When units are added, split and removed. Counts are of samples, each weighted by the unit's share."""

    novelty: float = setting(5.0, "a unit is added where every dᵀDd exceeds this plus 4 per input", low=0)
    split_after: float = setting(3.0, "samples before a unit may split, over √(inputs + 1)", positive=True)
    significance: float = setting(0.62, "z-score of the errors' curvature at which a unit splits")
    patience: float = setting(3.5, "multiple of that wait after which it splits regardless", low=1)
    separation: float = setting(1.0, "distance of each half from the old centre, in field widths", low=0)
    narrowing: float = setting(1.24, "factor on the halves' dᵀDd along the split", low=1)
    trial: float = setting(24.0, "samples over which a unit's worth is judged, over inputs + 1", low=2)
    least_worth: float = setting(0.01, "a unit goes if that adds less than this part of the noise", low=0)
    eviction: float = setting(1.6, "ratio of errors at which a curved unit takes another's slot", low=1)

    def reach(self, inputs: int) -> float:
        """The dᵀDd beyond which an input is new, for this number of inputs."""
        return self.novelty + 4 * inputs

    def horizon(self, inputs: int) -> float:
        """The dᵀDd beyond which a sample can teach a unit nothing, for this number of inputs."""
        return 5 * self.reach(inputs)


class Evidence(NamedTuple):
    """What each unit has seen that speaks for splitting or removing it."""

    age: Array  # [unit] samples since the unit was added or split
    curvature: Array  # [input, input, unit] Σ share e d dᵀ
    score: Array  # [unit] how well the curvature so far has foretold each next error
    score_variance: Array  # [unit] its variance if errors were noise
    worth: Array  # [unit] mean squared change of the blend without the unit, where it is active
    exposure: Array  # [unit] samples that the worth rests on


class Population(NamedTuple):
    """A model's units, as growth sees them."""

    centers: Array  # [input, unit]
    metric: Array  # [input, input, unit]
    active: Array  # [unit]
    evidence: Evidence
    others: Any  # any tree of [..., unit] arrays, which a new unit copies from its parent


# Finishes a new unit or the half of a split one: (that one unit, its move from the parent's centre
# [input, 1], whether it is new) to the unit, still with an axis of length 1.
Adjust = Callable[[Population, Array, Array], Population]


def no_evidence(inputs: int, capacity: int, dtype: Any = float) -> Evidence:
    """The evidence of `capacity` units that have seen nothing."""
    zeros = jnp.zeros(capacity, dtype)
    return Evidence(zeros, jnp.zeros((inputs, inputs, capacity), dtype), zeros, zeros, zeros, zeros)


def observe(
    rule: Rule,
    evidence: Evidence,
    offset: Array,
    pulled: Array,
    share: Array,
    residual: Array,
    disagreement: Array,
    kept: Array,
    sole_worth: Array | float = 1.0,
) -> Evidence:
    """Record one sample.

    Args:
        rule, evidence: the settings and the record so far.
        offset, pulled: d and D d, [input, unit].
        share: w / Σw, and 0 in empty slots, [unit].
        residual: the blend's error over the standard deviation of each unit's noise, [unit].
        disagreement: (ŷₖ − ŷ)², [unit].
        kept: the fraction of the record of curvature that is not forgotten, [unit].
        sole_worth: the squared error where a unit with no neighbour has gone.

    Returns:
        The new evidence.
    """
    error, kept = computed_once((share * residual, kept))
    agreement = error * units.squared_distances(evidence.curvature, pulled)
    presence = jnp.minimum(4 * share, 1)
    exposure = jnp.minimum(evidence.exposure + presence, rule.trial * (len(offset) + 1))
    loss = disagreement * jnp.square(share / jnp.maximum(1 - share, 1 - SOLE_SHARE))
    loss = jnp.where(share > SOLE_SHARE, sole_worth, loss)
    return Evidence(
        age=evidence.age + share,
        curvature=evidence.curvature * kept[None, None] + (error[None] * offset)[:, None] * offset[None],
        score=evidence.score * kept + agreement,
        score_variance=evidence.score_variance * kept**2 + agreement**2,
        worth=evidence.worth + (presence > 1e-6) * (loss - presence * evidence.worth) / (exposure + 1),
        exposure=exposure,
    )


def curved(evidence: Evidence, significance: Array | float) -> Array:
    """[unit] Whether the z-score of each unit's curvature is above `significance`."""
    return evidence.score > significance * jnp.sqrt(evidence.score_variance)


def revise(
    rule: Rule,
    population: Population,
    x: Array,
    distance: Array,
    noise: Array,
    adjust: Adjust,
    *,
    prune: Array | bool = True,
    split: Array | bool = True,
    add: Array | bool = True,
    insist: bool = False,
) -> tuple[Population, Array]:
    """Remove at most one unit, and then add one at `x` or split the nearest, if the evidence calls for it.

    A model with no unit adds its first in slot 0. Only the slots that change are written.

    Args:
        rule, population: the settings and the units.
        x, distance: the latest input [input], and each unit's dᵀDd there [unit].
        noise: the running mean of the blend's e² near each unit, [unit].
        adjust: restates the caller's own arrays for each unit that is written.
        prune, split, add: which of the three may happen.
        insist: a new unit takes the cheapest slot of a full model, whatever that costs.

    Returns:
        The new population, and whether a unit was wanted when no slot was free.
    """
    population = _pruned(rule, population, noise, prune)
    inputs, (_, _, active, evidence, _) = len(x), population
    parent, first, free = _least(distance, active), ~active.any(), ~active.all()
    beyond = first | (distance[parent] > rule.reach(inputs))
    is_curved = curved(evidence, rule.significance)[parent]
    wait = rule.split_after * (inputs + 1) ** 0.5 * jnp.where(is_curved, 1, rule.patience)
    divisible = (_column(units.diagonals(population.metric), parent) < NARROWEST).all()
    novel, due = beyond & add, ~beyond & split & (evidence.age[parent] > wait) & divisible
    cost = jnp.where(active, noise + evidence.worth, 0)
    slot = _least(cost, first | (jnp.arange(len(active)) != parent))
    ratio = jnp.where(is_curved, rule.eviction, jnp.maximum(rule.eviction, PLAIN_EVICTION))
    urgent = (distance[parent] > rule.horizon(inputs)) | (noise[parent] > ratio * cost[slot])
    wanted = (novel | (due & (slot != parent))) & (free | urgent | (novel & insist))

    def grow(population: Population) -> Population:
        old = jax.tree.map(lambda array: _column(array, parent), population)
        halves = _offspring(rule, old, x, novel, first)
        for index, needed, (unit, move) in zip(
            (parent, slot), (wanted & ~novel, wanted), halves, strict=True
        ):
            population = _written(population, index, adjust(unit, move, novel), needed)
        return population

    return skip_unless(wanted, grow, population), (novel | (due & is_curved)) & ~free


def _pruned(rule: Rule, population: Population, noise: Array, allowed: Array | bool) -> Population:
    _, metric, active, evidence, _ = population
    trial = rule.trial * (len(metric) + 1)
    useless = allowed & active & (evidence.exposure >= trial) & (evidence.worth < rule.least_worth * noise)
    removed = useless & (jnp.arange(len(active)) == _least(evidence.worth, useless))
    # Twins each look useless while the other stands, so the rest must prove themselves a while longer.
    exposure = jnp.where(useless.any(), jnp.minimum(evidence.exposure, 0.7 * trial), evidence.exposure)
    return population._replace(evidence=evidence._replace(exposure=exposure), active=active & ~removed)


def _offspring(
    rule: Rule, parent: Population, x: Array, novel: Array, first: Array
) -> list[tuple[Population, Array]]:
    """The two halves of one unit, and how far each has moved. If `novel`, the second is a unit at `x`."""
    offset, own = units.offsets(parent.centers, x), parent.metric
    axis = _most_curved(parent.evidence.curvature, own, offset)
    # A unit far from the rest starts wide, so that unknown bounds are covered in few steps.
    widening = jnp.minimum(0.5, rule.horizon(len(x)) / (units.squared_distances(own, offset)[0] + 1))
    narrowed = rules.stretch(own, axis, jnp.full(1, rule.narrowing - 1, own.dtype))
    evidence = jax.tree.map(jnp.zeros_like, parent.evidence)
    child = parent._replace(
        metric=jnp.where(novel, own * jnp.where(first, 1, widening), narrowed),
        active=jnp.ones(1, bool),
        evidence=evidence._replace(worth=jnp.where(novel, 0, parent.evidence.worth)),
    )
    move = jnp.where(novel, offset, rule.separation * axis)
    return [(child._replace(centers=parent.centers + step), step) for step in (-move, move)]


def _most_curved(curvature: Array, metric: Array, start: Array) -> Array:
    """The leading principal Hessian direction of one unit's errors, one field width long."""

    def iterate(_: int, axis: Array) -> Array:
        axis = contract(curvature, contract(metric, axis)) + 1e-6 * axis
        return axis * lax.rsqrt(units.squared_distances(metric, axis) + 1e-30)[None]

    nudge = 1e-3 * lax.rsqrt(units.diagonals(metric))
    return lax.fori_loop(0, POWER_ITERATIONS, iterate, start + nudge)


def _written(population: Population, index: Array, unit: Population, needed: Array) -> Population:
    def write(array: Array, column: Array) -> Array:
        column = jnp.where(needed, column, _column(array, index))
        return lax.dynamic_update_index_in_dim(array, column, index, -1, allow_negative_indices=False)

    return jax.tree.map(write, population, unit)


def _least(values: Array, among: Array) -> Array:
    return rules.most_active(units.masked(values, among), 1)[0]


def _column(array: Array, unit: Array) -> Array:
    return lax.dynamic_index_in_dim(array, unit, array.ndim - 1, allow_negative_indices=False)
