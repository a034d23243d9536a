"""Growth in the adaptive learner: when an input is new, and what a new or split unit starts from."""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.minima import least
from lwr_jax._xla.sums import contract
from lwr_jax.lwr import growth, own_error, rules, units
from lwr_jax.lwr.adaptive.state import relative_spread
from lwr_jax.lwr.adaptive.step import CLOSE_ENOUGH
from lwr_jax.lwr.model import State

if TYPE_CHECKING:
    from lwr_jax.lwr.adaptive.learner import Adaptive

# Each half of a split unit must relearn its model: it keeps this much mass, and S grows by this factor.
SPLIT_MASS, SPLIT_INFLATION = 0.067, 8.1
# A new unit is at most this much wider than the spread suggests, in dᵀDd.
WIDEST = 1e-4
# Halves narrow further if their samples' variance along the split is below this, in squared field widths,
# but by at most this factor. That resolves inputs that crowd into a small part of their range.
COMPACT, MOST_ZOOM = 0.47, 3.7


def revise(
    config: "Adaptive", state: State, row: Array, distance: Array, allowed: Array
) -> tuple[State, Array]:
    """Prune, split or add a unit.

    A unit is added only for the second of two samples that lie beyond every field and near each other, so a
    wild input takes no slot. Even a full model adds it, since samples further out would teach nothing.

    Args:
        config, state: the settings and the model.
        row, distance: a sample [column] in the caller's units, and each unit's dᵀDd there [unit].
        allowed: [] false to change nothing.

    Returns:
        The new model, and whether a unit was wanted when no slot was free.
    """
    (inputs, _), learner, dtype = state.centers.shape, state.learner, state.centers.dtype
    statistics, spread, first = learner.per_unit, relative_spread(state), ~state.active.any()
    x, target_variance = state.inputs.standardize(row[:inputs], dtype), spread[inputs:, None] ** 2
    sharpness = 1 / (config.field_width(inputs) * spread[:inputs]) ** 2
    outside = allowed & (least(distance) > config.growing.reach(inputs))
    apart = (sharpness * jnp.square(x - state.inputs.standardize(learner.outsider, dtype))).sum()
    nearest = state.centers[:, rules.most_active(distance, 1)[0]]
    remoteness = (sharpness * jnp.square(x - nearest)).sum()

    def adjust(unit: growth.Population, move: Array, novel: Array) -> growth.Population:
        coefficients, root, mass, noise, new_noise, *running = unit.others
        # Two samples far apart in spreads show a region on a larger scale. The field must not reach back.
        widening = jnp.maximum(config.growing.horizon(inputs) / (remoteness + 1), inputs / (2 * apart + 1e-9))
        widening = jnp.where(first, 1, jnp.clip(widening, WIDEST, 1))
        # The variance of a slope is about 1 / (mass × the variance of the samples along it).
        along = contract(root[:-1].swapaxes(0, 1), move)
        zoom = jnp.clip(COMPACT * mass * contract(along, along), 1, MOST_ZOOM)
        narrowed = rules.stretch(unit.metric, move, zoom - 1)
        back = jnp.where(novel, 0, move * (lax.rsqrt(zoom) - 1)[None])
        move, unit = move + back, unit._replace(centers=unit.centers + back)
        metric = jnp.where(novel, jnp.diag(widening * sharpness)[..., None], narrowed)
        # The slopes share one prior variance, or many inputs would extrapolate wildly.
        slopes = units.diagonals(metric) / max(inputs, 2)
        prior = config.covariance * jnp.concatenate([slopes, jnp.ones((1, 1), dtype)])
        root = own_error.recenter(root.swapaxes(0, 1), move).swapaxes(0, 1)
        root *= jnp.minimum(SPLIT_INFLATION, jnp.sqrt(prior / (rules.variances(root) + 1e-30)))[:, None]
        # The other units' slopes are the best guess, unless the region is on another scale.
        usual = units.blend(state.coefficients, state.mass_shares())[..., None] * (widening >= 1)
        level = state.targets.standardize(row[inputs:], dtype)[:, None]
        half = own_error.recenter(coefficients, move), root, SPLIT_MASS * mass, noise, new_noise
        fresh = (
            usual.at[:, -1].set(level),
            jnp.diag(jnp.sqrt(prior[:, 0]))[..., None],
            jnp.ones_like(mass),
            target_variance,
            target_variance / 10,
        )
        own = (jnp.where(novel, a, b) for a, b in zip(fresh, half, strict=True))
        return unit._replace(metric=metric, others=(*own, *running))

    others = (state.coefficients, state.covariance_root, state.mass, state.noise, *statistics[:-1])
    population, full = growth.revise(
        config.growing,
        growth.Population(state.centers, state.metric, state.active, statistics.evidence, others),
        x,
        distance,
        (state.noise + CLOSE_ENOUGH * target_variance).mean(0),
        adjust,
        prune=allowed,
        split=allowed,
        insist=True,
        add=outside & (first | ((apart > 0) & (apart < remoteness / 2))),
    )
    centers, metric, active, evidence, (coefficients, root, mass, noise, *running) = population
    learner = learner._replace(
        per_unit=statistics._make([*running, evidence]),
        outsider=jnp.where(outside, row[:inputs], learner.outsider),
    )
    return State(centers, metric, coefficients, root, active, mass, noise, *state[7:9], learner), full
