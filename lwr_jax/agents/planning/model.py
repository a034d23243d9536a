"""The smooth part of a task: how a step moves the state and what it pays, by locally weighted regression."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import mean, moments, product, robust_deviation
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.cleaning import clean
from lwr_jax.agents.planning.regression import Coefficients, Design, Fields
from lwr_jax.agents.planning.replay import Step, Transitions

HELD_OUT = 16  # one row in so many is kept from the fit, to measure its error


class Fitting(NamedTuple):
    """How to fit."""

    units: int
    width: float  # see `regression.place`
    passes: int  # see `regression.fit`
    robust: bool  # see `clean`


class Model(NamedTuple):
    """A fitted model. Its outputs are the move of each coordinate, then the reward."""

    fields: Fields
    coefficients: Coefficients
    moves: Array  # [coordinate, sample] as they really were
    residuals: Array  # [coordinate + 1, sample] the real outputs less the predicted
    process_noise: Array  # [coordinate] standard deviation of a move
    sensor_noise: Array  # [coordinate] standard deviation of a reading
    error: Array  # [2] held-out mean squared error over variance: of the moves on average, and of the reward

    def predict(self, at: Design) -> Array:
        """The outputs [coordinate + 1, sample] at a design of observations and codes."""
        return regression.predict(self.fields, self.coefficients, at)


def fit_model(seen: Transitions, moves_of: Callable[[Step], Array], how: Fitting) -> Model:
    """Fit the transitions `seen`, whose moves [coordinate, sample] are given by `moves_of`."""

    def outputs(steps: Step) -> Array:
        return jnp.concatenate([moves_of(steps), steps.reward[None]])

    steps, weight, sensor_share = clean(seen, moves_of, how.robust)
    held_out = jnp.arange(len(weight)) % HELD_OUT == HELD_OUT - 1
    fields = regression.place(steps.observation, seen.coverage, how.units, how.width)
    at = regression.design(fields, steps.observation, steps.code)
    weight = jnp.where(held_out, 0, weight)
    # A last reward is often a jump, which a smooth model would smear, so it is replaced by the others' trend.
    trend = regression.fit_linear(at.terms, steps.reward[None], weight * (1 - seen.terminated))[0]
    steps = steps._replace(
        reward=jnp.where(seen.terminated, product("t,ts->s", trend, at.terms), steps.reward)
    )
    coefficients = regression.fit(fields, at, outputs(steps), weight, how.passes)

    raw, targets = seen.raw, outputs(seen.raw)
    at = lax.cond(
        sensor_share.any(), lambda: regression.design(fields, raw.observation, raw.code), lambda: at
    )
    residuals = targets - regression.predict(fields, coefficients, at)
    noise = robust_deviation(residuals[:-1], seen.coverage)
    error = mean(residuals**2, held_out * seen.going_on) / moments(targets, seen.going_on)[1] ** 2
    return Model(
        fields,
        coefficients,
        targets[:-1],
        residuals,
        process_noise=noise * jnp.sqrt(1 - sensor_share),
        sensor_noise=noise * jnp.sqrt(sensor_share / 2),  # a move is the difference of two readings
        error=jnp.stack([error[:-1].mean(), error[-1]]),
    )
