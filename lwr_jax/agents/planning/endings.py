"""Where episodes terminate, as a smooth function that a gradient can pass through."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.numerics import draw_evenly, extent, inverse_of_one, mean, product
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.regression import Design, Fields
from lwr_jax.agents.planning.replay import Transitions

SAMPLES, ENDING_SHARE, NEWTON_STEPS = 1024, 0.2, 15
RIDGE = 1.0  # less gives a sharper boundary, whose gradient is felt later
# A goal is half believed at this squared Mahalanobis distance, per observation, from those that were reached.
# Their covariance gains this share of the observations' own, over their number.
REACH, LEAST_SPREAD = 1.5, 0.2


class Endings(NamedTuple):
    """Goals and failures apart, since one quadratic cannot bound both a small target and the far field.

    Each kind has a logistic regression on the quadratic terms of the arrival, and a linear one for its pay.
    A policy would chase the goals that a quadratic makes up far from its data, so those are not believed.
    """

    logit: Array  # [kind, term]
    reward: Array  # [kind, feature]
    reward_range: Array  # [kind, 2] of the last rewards seen
    middle: Array  # [kind, observation] the mean of the standardised arrivals
    precision: Array  # [kind, observation, observation] the inverse of their covariance

    def predict(self, at: Design) -> tuple[Array, Array]:
        """The chance [sample] of ending on arrival `at` these observations, and the expected last reward."""
        goal, failure = jax.nn.sigmoid(product("kt,ts->ks", self.logit, at.terms))
        offset = at.features[:-1] - self.middle[0, :, None]
        distance = (offset * product("ij,js->is", self.precision[0], offset)).mean(0) / REACH
        goal /= 1 + jnp.minimum(distance, 1e3) ** 3
        chances = jnp.stack([goal * (1 - failure), failure])
        reward = product("kf,fs->ks", self.reward, at.features)
        reward = jnp.clip(reward, self.reward_range[:, :1], self.reward_range[:, 1:])
        return chances.sum(0), (chances * reward).sum(0)


def fit_endings(fields: Fields, seen: Transitions) -> Endings:
    """Fit the terminations among the transitions `seen`."""
    kinds = jnp.stack([seen.goals, seen.terminated - seen.goals])
    return lax.map(lambda terminated: _fit_kind(fields, seen, terminated), kinds)


def _fit_kind(fields: Fields, seen: Transitions, terminated: Array) -> Endings:
    """Fit the steps that are `terminated` [sample] in one way. They are rare, so they are oversampled."""
    ended = seen.weight * terminated
    chance = (seen.weight - ended) / ((seen.weight - ended).sum() + 1e-30) * (1 - ENDING_SHARE)
    chance += ended / (ended.sum() + 1e-30) * ENDING_SHARE
    drawn = draw_evenly(chance, SAMPLES)
    weight = seen.weight[drawn] / (chance[drawn] + 1e-30) * chance.sum() / SAMPLES
    at, terminated = regression.design(fields, seen.raw.following[:, drawn]), terminated[drawn]
    ridge = jnp.full(len(at.terms), RIDGE).at[-1].set(1e-3)

    def damped_newton(_: Array, logit: Array) -> Array:
        odds = jax.nn.sigmoid(product("t,ts->s", logit, at.terms))
        curvature = product("fs,gs->fg", at.terms * (weight * odds * (1 - odds))[None], at.terms)
        curvature += jnp.diag(ridge + 1e-5 * jnp.diag(curvature))
        gradient = product("ts,s->t", at.terms, weight * (terminated - odds)) - ridge * logit
        return logit + 0.7 * product("fg,g->f", inverse_of_one(curvature), gradient)

    never = jnp.zeros_like(ridge).at[-1].set(-30)
    logit = lax.cond(
        ended.any(), lambda: lax.fori_loop(0, NEWTON_STEPS, damped_newton, 0 * never), lambda: never
    )
    reward = regression.fit_linear(at.features, seen.raw.reward[None, drawn], terminated * weight)[0]
    middle, count = mean(at.features[:-1], terminated), ended.sum() + 1e-6
    offset = at.features[:-1] - middle[:, None]
    covariance = product("is,js->ij", offset * terminated[None], offset) / (terminated.sum() + 1e-30)
    covariance += (LEAST_SPREAD / count + 1e-3) * jnp.eye(len(middle))
    reward_range = jnp.concatenate(extent(seen.raw.reward[None], ended))
    return Endings(logit, reward, reward_range, middle, inverse_of_one(covariance))
