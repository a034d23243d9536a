"""What the adaptive learner keeps beside the model, and the intervals that follow from it."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr import growth, units
from lwr_jax.lwr.adaptive import rehearsal, spread
from lwr_jax.lwr.adaptive.change import Change
from lwr_jax.lwr.adaptive.drift import Drift
from lwr_jax.lwr.adaptive.pacing import Pace
from lwr_jax.lwr.model import Scaling, State
from lwr_jax.lwr.response import Response

# Matched to 95% intervals on many streams: factors on the noise, and on the leverage, which rehearsal makes
# too small.
NOISE_FACTOR, LEVERAGE_FACTOR = 0.93, 2.2
# The weight, in a geometric mean, of the larger error that samples showed before they were learnt.
NEW_SHARE = 0.125
# Noise can vary within a field, so the errors of the stored rows nearby count too, by the first figure. The
# units' noise weighs as much as so many rows, and no row's squared error is more than so many times it.
ROW_FACTOR, UNIT_ROWS, LARGEST_SQUARE = 0.9, 4.0, 6.0
# Distances beyond the usual spacing of the stored rows are in units of this many spreads plus that spacing.
# The leverage grows with their square, by the second figure.
MARGIN, EXTRAPOLATION = 0.38, 87.0
# How soon nothing is known: with the nearest dᵀDd, so that wide fields are trusted further, and regardless.
BEYOND_FIELDS, BEYOND_DATA = 0.006, 0.00023


class UnitStatistics(NamedTuple):
    """Running statistics of each unit."""

    new_noise: Array  # [*output, unit] the variance of the errors on samples not yet learnt
    bias: Array  # [output, unit] see `change.observe`
    power: Array  # [unit] see `own_error.normalize`
    pace: Pace
    drift: Drift
    evidence: growth.Evidence


class AdaptiveState(NamedTuple):
    """The `learner` of a `State`. Columns are the inputs and then the targets, in the caller's units."""

    per_unit: UnitStatistics
    spread: spread.Spread
    store: rehearsal.Store
    change: Change
    detail: Array  # [input] see `detail.follow`
    anchor: Array  # [column] the row that began the latest sample
    run: Array  # [] rows since then, which have all stayed near it
    outsider: Array  # [input] the latest sample that no field reached

    def variance(self, state: State, at: Response, x: Array) -> Array:
        """The variance of a new target about the prediction.

        Amid the learnt samples it is the units' noise and leverage. Away from the stored rows the leverage
        counts for more, and far from them neither the linear models' slopes nor their values are trusted.

        Args:
            state, at: the model, and its response to `x`.
            x: the input in the caller's units, [input].

        Returns:
            [*output], in the model's coordinates.
        """
        inputs, spacing = len(x), self.store.spacing
        noise, new_noise = (units.blend(array, at.share) for array in (state.noise, self.per_unit.new_noise))
        noise = jnp.minimum(noise, new_noise) ** (1 - NEW_SHARE) * new_noise**NEW_SHARE
        distance, count, squares = rehearsal.survey(
            self.store, x, self.spread.inverse()[:inputs], LARGEST_SQUARE * noise.ravel()
        )
        noise_here = (ROW_FACTOR * squares.reshape(noise.shape) + UNIT_ROWS * noise) / (count + UNIT_ROWS)
        excess = jnp.square(jnp.maximum(distance - spacing, 0) / (MARGIN + spacing))
        leverage = LEVERAGE_FACTOR * at.leverage * (1 + EXTRAPOLATION * jnp.minimum(excess, 100))
        rise = at.blend - units.blend(state.coefficients[..., -1, :], at.share)
        unknown = rise**2 + excess * relative_spread(state)[inputs:].reshape(rise.shape) ** 2
        remoteness = excess * (BEYOND_FIELDS * at.distance.min() + BEYOND_DATA * excess)
        variance = NOISE_FACTOR * noise_here * (1 + leverage)
        variance += (1 - 1 / (1 + remoteness**2)) * unknown
        return jnp.where(
            self.store.size > 0, variance, units.blend(state.noise, at.share) * (1 + at.leverage)
        )


@functools.partial(jax.jit, static_argnames="stored_rows")
def started(state: State, stored_rows: int) -> State:
    """Begin the adaptive learner's state for a model that has none.

    Args:
        state: any model. Columns that have a scale keep it.
        stored_rows: room for rehearsal.

    Returns:
        The same model with an `AdaptiveState` that has seen no sample.
    """
    (inputs, capacity), dtype, (shift, scale) = (
        state.centers.shape,
        state.centers.dtype,
        column_scaling(state),
    )
    for_units, for_inputs = jnp.zeros(capacity, dtype), jnp.zeros((inputs, capacity), dtype)
    learner = AdaptiveState(
        per_unit=UnitStatistics(
            state.noise,
            jnp.zeros((len(shift) - inputs, capacity), dtype),
            for_units,
            Pace(for_units, for_units),
            Drift(for_inputs, for_units),
            growth.no_evidence(inputs, capacity, dtype),
        ),
        spread=spread.Spread(scale, jnp.where(scale > 0, spread.WARM_UP, 0).astype(dtype)),
        store=rehearsal.empty(stored_rows, inputs, len(shift), shift.dtype, dtype),
        change=Change(
            jnp.zeros((), dtype), jnp.zeros(len(shift) - inputs, dtype), for_inputs[:, 0], jnp.uint32(0)
        ),
        detail=jnp.zeros(inputs, dtype),
        anchor=shift,
        run=jnp.zeros((), jnp.uint32),
        outsider=shift[:inputs],
    )
    return state._replace(learner=learner)


def restandardized(state: State) -> State:
    """The same model in coordinates where its units are centred and the spread of every column is 1."""
    inputs, learner, ratio = len(state.centers), state.learner, relative_spread(state)
    along = ratio[:inputs, None]
    level, size = state.coefficients[..., -1, :], ratio[inputs:].reshape(state.targets.shift.shape)
    middle, mean = (units.blend(array, state.mass_shares()) for array in (state.centers, level))
    per_feature = jnp.append(along, 1)[:, None]
    coefficients = state.coefficients.at[..., -1, :].set(level - mean[..., None])
    spread_now = learner.spread._replace(
        samples=jnp.maximum(learner.spread.samples, spread.WARM_UP * (learner.spread.deviation > 0))
    )
    return state._replace(
        centers=(state.centers - middle[:, None]) / along,
        metric=state.metric * along[None] * along[:, None],
        coefficients=coefficients * jnp.broadcast_to(per_feature, coefficients.shape) / size[..., None, None],
        covariance_root=state.covariance_root * per_feature[:, None],
        noise=state.noise / size[..., None] ** 2,
        inputs=Scaling(state.inputs.restore(middle), state.inputs.scale * ratio[:inputs]),
        targets=Scaling(state.targets.restore(mean), state.targets.scale * size),
        learner=learner._replace(spread=spread_now),
    )


def without_history(state: State) -> State:
    """`state` with its record of errors begun again, as after its fields have been refitted."""
    evidence = growth.no_evidence(len(state.centers), len(state.active), state.centers.dtype)
    evidence = evidence._replace(worth=state.learner.per_unit.evidence.worth)
    store = state.learner.store._replace(error=jnp.zeros_like(state.learner.store.error))
    state = state._replace(learner=state.learner._replace(store=store))
    return with_statistics(state, new_noise=state.noise, evidence=evidence)


def with_statistics(state: State, **changes: Any) -> State:
    """`state` with other values of these fields of its `UnitStatistics`."""
    return state._replace(learner=state.learner._replace(per_unit=state.learner.per_unit._replace(**changes)))


def column_scaling(state: State) -> Scaling:
    """A model's scaling of the inputs and then the targets, as one [column]."""
    return Scaling(*map(jnp.append, state.inputs, state.targets))


def relative_spread(state: State) -> Array:
    """[column] The spread in the model's coordinates, and 1 for a constant column."""
    scale, deviation = column_scaling(state).scale, state.learner.spread.deviation
    ratio = jnp.where(scale > 0, deviation / jnp.where(scale > 0, scale, 1), 1)
    return jnp.clip(ratio, 1e-9, 1e9).astype(state.centers.dtype)
