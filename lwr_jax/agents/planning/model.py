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
# In a refit, a move counts half if it is missed by so many usual misses, plus this share of a usual move.
USUAL_MISSES, MOVE_SHARE = 3.0, 0.02


class Fitting(NamedTuple):
    """How to fit."""

    units: int
    width: float  # see `regression.place`
    passes: int  # see `regression.fit`
    robust: bool  # moves far from a linear law, as into a wall, count for little
    refits: int = 0  # each judges the moves by the last fit instead, and so takes back those on a curve
    rewards: bool = True  # fit the reward too


class Model(NamedTuple):
    """A fitted model. Its outputs are the move of each coordinate, then the reward if it was fitted."""

    fields: Fields
    coefficients: Coefficients
    moves: Array  # [coordinate, sample] as they really were
    residuals: Array  # [output, sample] the real outputs less the predicted
    process_noise: Array  # [coordinate] standard deviation of a move
    sensor_noise: Array  # [coordinate] standard deviation of a reading
    error: Array  # held-out squared error over variance: of the moves on average, then of any reward

    def predict(self, at: Design) -> Array:
        """The outputs [output, sample] at a design of observations and codes."""
        return regression.predict(self.fields, self.coefficients, at)


def held_out(seen: Transitions) -> Array:
    """Whether each sample [sample] is kept from the fit."""
    return jnp.arange(len(seen.weight)) % HELD_OUT == HELD_OUT - 1


def fit_model(seen: Transitions, moves_of: Callable[[Step], Array], how: Fitting) -> Model:
    """Fit the transitions `seen`, whose moves [coordinate, sample] are given by `moves_of`."""

    def outputs(steps: Step) -> Array:
        return jnp.concatenate([moves_of(steps), steps.reward[None]]) if how.rewards else moves_of(steps)

    steps, weight, regularity, sensor_share = clean(seen, moves_of)
    fields, count = (
        regression.place(steps.observation, seen.coverage, how.units, how.width),
        len(sensor_share),
    )
    at, weight = regression.design(fields, steps.observation, steps.code), weight * ~held_out(seen)
    regularity = regularity if how.robust else jnp.ones_like(weight)
    if how.rewards:
        # A last reward is often a jump, which a smooth model would smear. The others' trend replaces it.
        trend = regression.fit_linear(
            at.terms, steps.reward[None], weight * regularity * (1 - seen.terminated)
        )
        smooth = product("t,ts->s", trend[0], at.terms)
        steps = steps._replace(reward=jnp.where(seen.terminated, smooth, steps.reward))

    def refit(regularity: Array, _: None) -> tuple[Array, Coefficients]:
        coefficients = regression.fit(fields, at, outputs(steps), weight * regularity, how.passes)
        misses = moves_of(steps) - regression.predict(fields, coefficients, at)[:count]
        tolerance = USUAL_MISSES * robust_deviation(misses, seen.coverage)
        tolerance += MOVE_SHARE * jnp.sqrt(mean(moves_of(steps) ** 2, seen.coverage)) + 1e-12
        return 1 / (1 + jnp.minimum(jnp.square(misses / tolerance[:, None]).sum(0), 1e4)), coefficients

    if how.refits:
        fits = lax.scan(refit, regularity, length=how.refits + 1)[1]
        coefficients = Coefficients(*(part[-1] for part in fits))
    else:
        coefficients = refit(regularity, None)[1]

    raw, targets = seen.raw, outputs(seen.raw)
    at = lax.cond(
        sensor_share.any(), lambda: regression.design(fields, raw.observation, raw.code), lambda: at
    )
    residuals = targets - regression.predict(fields, coefficients, at)
    noise = robust_deviation(residuals[:count], seen.coverage)
    error = mean(residuals**2, held_out(seen) * seen.going_on) / moments(targets, seen.going_on)[1] ** 2
    return Model(
        fields,
        coefficients,
        targets[:count],
        residuals,
        process_noise=noise * jnp.sqrt(1 - sensor_share),
        sensor_noise=noise * jnp.sqrt(sensor_share / 2),  # a move is the difference of two readings
        error=jnp.append(error[:count].mean(), error[count:]),
    )
