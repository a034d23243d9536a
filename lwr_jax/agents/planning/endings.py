"""Where episodes terminate, as a smooth function that a gradient can pass through."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import draw_evenly, extent, inverse, product
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.regression import Design, Fields
from lwr_jax.agents.planning.replay import Transitions

SAMPLES, ENDING_SHARE, NEWTON_STEPS = 1024, 0.2, 15
RIDGE = 1.0  # less gives a sharper boundary, whose gradient is felt later


class Endings(NamedTuple):
    """A logistic regression on the quadratic terms of the arrival, and a linear one for the last reward."""

    logit: Array  # [term]
    reward: Array  # [feature]
    reward_range: Array  # [2] of the last rewards seen

    def predict(self, at: Design) -> tuple[Array, Array]:
        """The log-odds [sample] that an episode ends on arriving `at` these observations, and its reward."""
        reward = jnp.clip(product("f,fs->s", self.reward, at.features), *self.reward_range)
        return product("t,ts->s", self.logit, at.terms), reward


def fit_endings(fields: Fields, seen: Transitions) -> Endings:
    """Fit the terminations among the transitions `seen`. They are rare, so they are oversampled."""
    ended = seen.weight - seen.going_on
    chance = seen.going_on / (seen.going_on.sum() + 1e-30) * (1 - ENDING_SHARE)
    chance += ended / (ended.sum() + 1e-30) * ENDING_SHARE
    drawn = draw_evenly(chance, SAMPLES)
    weight = seen.weight[drawn] / (chance[drawn] + 1e-30) * chance.sum() / SAMPLES
    at, terminated = regression.design(fields, seen.raw.following[:, drawn]), seen.terminated[drawn]
    ridge = jnp.full(len(at.terms), RIDGE).at[-1].set(1e-3)

    def damped_newton(_: Array, logit: Array) -> Array:
        odds = jax.nn.sigmoid(product("t,ts->s", logit, at.terms))
        curvature = product("fs,gs->fg", at.terms * (weight * odds * (1 - odds))[None], at.terms)
        curvature += jnp.diag(ridge + 1e-5 * jnp.diag(curvature))
        gradient = product("ts,s->t", at.terms, weight * (terminated - odds)) - ridge * logit
        return logit + 0.7 * product("fg,g->f", inverse(curvature[None, ..., None])[0, ..., 0], gradient)

    never = jnp.zeros_like(ridge).at[-1].set(-30)
    logit = lax.cond(
        ended.any(), lambda: lax.fori_loop(0, NEWTON_STEPS, damped_newton, 0 * never), lambda: never
    )
    reward = regression.fit_linear(at.features, seen.raw.reward[None, drawn], terminated * weight)[0]
    return Endings(logit, reward, jnp.concatenate(extent(seen.raw.reward[None], ended)))
