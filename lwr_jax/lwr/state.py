"""The state that every learner updates and every prediction reads."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr import placement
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
    )
