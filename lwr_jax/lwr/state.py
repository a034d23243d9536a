"""The state that every learner updates and every prediction reads."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr import placement
from lwr_jax.lwr.detail import Detail, no_detail
from lwr_jax.lwr.drift import Drift, no_drift
from lwr_jax.lwr.growth import Evidence, no_evidence
from lwr_jax.lwr.scaling import Scaling


class State(NamedTuple):
    """Units live in standardised coordinates. `*output` is no axis for scalar targets, else one."""

    centers: Array  # [input, unit] c
    metric: Array  # [input, input, unit] D
    coefficients: Array  # [*output, input + 1, unit] β, the offset last
    covariance_root: Array  # [input + 1, input + 1, unit] S, where P = S Sᵀ
    active: Array  # [unit] which slots hold a unit
    mass: Array  # [unit] the remembered sum of each unit's shares of the samples
    noise: Array  # [*output, unit] the variance of the targets about the prediction, near each unit
    inputs: Scaling
    targets: Scaling
    # Only the adaptive learner uses the rest.
    power: Array  # [unit] see `own_error.track_power`
    evidence: Evidence
    drift: Drift
    detail: Detail


class Info(NamedTuple):
    prediction: Array  # [*output] made before learning from the sample
    skipped: Array  # [] the sample was not finite or its weight was negative, and it changed nothing
    diverged: Array  # [] the prediction was not finite: the model has overflowed
    full: Array  # [] a new unit was wanted and no slot was free


def untrained(centers: Array, metric: Array, covariance: float, inputs: Scaling, targets: Scaling) -> State:
    """Units that predict 0, with `covariance` on the diagonal of P."""
    features, count = len(centers) + 1, centers.shape[1]
    return State(
        centers=centers,
        metric=metric,
        coefficients=jnp.zeros((*targets.shift.shape, features, count), centers.dtype),
        covariance_root=placement.diagonal(jnp.full(features, covariance**0.5, centers.dtype), count),
        active=jnp.ones(count, bool),
        mass=jnp.zeros(count, centers.dtype),
        noise=jnp.ones((*targets.shift.shape, count), centers.dtype),
        inputs=inputs,
        targets=targets,
        power=jnp.zeros(count),
        evidence=no_evidence(len(centers), count),
        drift=no_drift(len(centers), count),
        detail=no_detail(len(centers)),
    )


def rescaled(state: State, inputs: Scaling, targets: Scaling) -> State:
    """The same centres and linear models under other scalings. Fields and P stretch with the scale."""

    def ratio(scale: Array, reference: Array) -> Array:
        return jnp.where(reference > 0, scale / jnp.where(reference > 0, reference, 1), 1)

    centers = state.centers * ratio(state.inputs.scale, inputs.scale)[:, None]
    # A slope that was learnt over a far smaller range is mostly noise, so it is not carried over in full.
    steepening = jnp.append(jnp.minimum(ratio(inputs.scale, state.inputs.scale), 2), 1)
    factor = steepening * ratio(state.targets.scale, targets.scale)[..., None]
    is_offset = jnp.arange(len(steepening)) == len(centers)
    rise = jnp.where(is_offset, targets.standardize(state.targets.shift)[..., None], 0)
    return state._replace(
        centers=centers + inputs.standardize(state.inputs.shift)[:, None],
        coefficients=state.coefficients * factor[..., None] + rise[..., None],
        inputs=inputs,
        targets=targets,
    )


@functools.partial(jax.jit, static_argnames="capacity")
def with_capacity(state: State, capacity: int) -> State:
    """The same model with at least `capacity` slots, the added ones empty."""
    extra = max(capacity - len(state.active), 0)

    def pad(array: Array) -> Array:
        return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, extra)], "edge")

    names = ("centers", "metric", "coefficients", "covariance_root", "mass", "noise", "power", "evidence")
    return state._replace(
        **{name: jax.tree.map(pad, getattr(state, name)) for name in names},
        active=jnp.pad(state.active, (0, extra)),
        drift=no_drift(len(state.centers), len(state.active) + extra),
    )
