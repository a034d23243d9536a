"""The reward, by a regression that finds out which observations it depends on, and how sharply.

    r̂ = θᵀ φ(z, u) + Σₖ wₖ βₖ / Σₖ wₖ,    wₖ = 1 / (1 + sₖ |A (z − cₖ)|²)

z is the standardised observation at some moment of the step, u the action's code, and φ a quadratic. A policy
gradient exploits any slope that the reward does not really have, and a reward is often a narrow peak in two
or three of many observations, which round fields cannot resolve. So A, the fields and the priors of θ and β
all ascend the evidence (the marginal likelihood), with θ and β solved for at each step.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from lwr_jax.agents.numerics import RESOLUTION, draw_evenly, inverse_of_one, mean, moments, product
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.model import held_out
from lwr_jax.agents.planning.replay import Step, Transitions

UNITS = 32
# The evidence is that of so many samples, and is ascended in so many steps. More are surer, and slower.
SAMPLES, STEPS, LEARNING_RATE = 512, 100, 0.2
# A prior against turning A away from the axes, since most rewards are written in single observations.
MIXING_COST = 100.0
# The least ratio of the noise's variance to a coefficient's, which keeps the solution within float32.
LEAST_RIDGE = 1e-3


class Shape(NamedTuple):
    """What the evidence decides. Sizes are logarithms."""

    moment: Any  # [] from 0, if the reward is for where a step began, to 1 if for where it ended
    relevance: Any  # [observation] the size of each column of A
    mixing: Any  # [observation, observation] A less the identity, before that scaling
    centers: Any  # [observation, unit]
    sharpness: Any  # [unit] the size of sₖ
    local_size: Any  # [] of β
    shared_size: Any  # [] of θ
    input_size: Any  # [observation + code] what each input adds to the size of its terms
    product_size: Any  # [] what a product of two different inputs adds
    noise_size: Any  # []


# Factors on the learning rate.
RATES = Shape(0.5, 1.0, 0.2, 0.3, 0.5, 1.0, 1.0, 1.0, 1.0, 1.0)


class Reward(NamedTuple):
    """A fitted reward, for the steps after which an episode goes on."""

    mean: Array  # [observation]
    scale: Array  # [observation] standard deviation
    shape: Shape
    coefficients: Array  # [unit + term] β and θ, each over its size

    def features(self, steps: Step) -> Array:
        """What the coefficients multiply, as [unit + term, sample]. The reward of `steps` is not read."""
        shape, count = self.shape, len(self.mean) + len(steps.code)
        x = steps.observation + shape.moment * (steps.following - steps.observation)
        z = (x - self.mean[:, None]) / self.scale[:, None]
        stretch = (jnp.eye(len(z)) + shape.mixing) * jnp.exp(shape.relevance)[None]
        distance = regression.squared_distances(
            *(product("ij,js->is", stretch, a) for a in (z, shape.centers))
        )
        weight = 1 / (1 + jnp.maximum(distance, 0) * jnp.exp(shape.sharpness)[:, None])
        terms = regression.terms(jnp.concatenate([z, steps.code]) * jnp.exp(shape.input_size)[:, None])[:-1]
        is_product = regression.terms(jnp.eye(count))[:-1].sum(1) == 0
        local = weight * (jnp.exp(shape.local_size) / weight.sum(0))[None]
        shared = terms * jnp.exp(shape.shared_size + is_product * shape.product_size)[:, None]
        return jnp.concatenate([local, shared, jnp.ones_like(z[:1])])

    def predict(self, steps: Step) -> Array:
        """The reward [sample] of `steps`, whose own is not read."""
        return product("f,fs->s", self.coefficients, self.features(steps))


def fit_reward(seen: Transitions) -> tuple[Reward, Array]:
    """Fit the transitions `seen`. Also gives the held-out squared error [] over the reward's variance."""
    middle, scale = moments(seen.raw.following, seen.coverage)
    usual, spread = moments(seen.raw.reward[None], seen.going_on)
    steps, unseen = seen.raw._replace(reward=(seen.raw.reward - usual) / spread), held_out(seen)
    weight, count = seen.going_on / seen.crowding * ~unseen, len(middle)

    # Units start where the reward is high, since a good policy spends its time there.
    first = steps.following[:, draw_evenly(weight * jnp.exp(jnp.clip(steps.reward, -2, 2)), UNITS)]
    shape = Shape(
        moment=0.5,
        relevance=jnp.full(count, -1.5),
        mixing=jnp.zeros((count, count)),
        centers=(first - middle[:, None]) / scale[:, None],
        sharpness=jnp.zeros(UNITS),
        local_size=0.0,
        shared_size=-2.0,
        input_size=jnp.zeros(count + len(steps.code)),
        product_size=0.0,
        noise_size=-1.0,
    )
    reward = Reward(middle, scale, jax.tree.map(lambda a: jnp.asarray(a, scale.dtype), shape), jnp.zeros(0))
    drawn = draw_evenly(weight, SAMPLES)
    is_new = (jnp.diff(drawn, prepend=-1) > 0) & (weight[drawn] > 0)
    reward = _shaped(reward, Step(*(part[..., drawn] for part in steps)), is_new.astype(weight.dtype))

    coefficients = _solved(reward, steps, weight)[0]
    misses = reward._replace(coefficients=coefficients).predict(steps) - steps.reward
    restored = (spread * coefficients).at[-1].add(usual[0])
    return reward._replace(coefficients=restored), mean(misses[None] ** 2, unseen * seen.going_on)[0]


def _shaped(reward: Reward, steps: Step, weight: Array) -> Reward:
    """`reward` with the shape of greatest evidence on `steps` of `weight` [sample]."""
    adam = optax.scale_by_adam(0.8, 0.95)

    def ascend(step: Array, carry: tuple[Shape, optax.OptState]) -> tuple[Shape, optax.OptState]:
        shape, averages = carry
        gradient = jax.grad(lambda shape: _solved(reward._replace(shape=shape), steps, weight)[1])(shape)
        direction, averages = adam.update(jax.tree.map(jnp.nan_to_num, gradient), averages)
        size = LEARNING_RATE * jnp.minimum(1, 2 * (1.02 - step / STEPS))
        shape = jax.tree.map(lambda value, d, rate: value - size * rate * d, shape, direction, RATES)
        return shape._replace(moment=jnp.clip(shape.moment, 0, 1)), averages

    return reward._replace(shape=lax.fori_loop(0, STEPS, ascend, (reward.shape, adam.init(reward.shape)))[0])


def _solved(reward: Reward, steps: Step, weight: Array) -> tuple[Array, Array]:
    """The coefficients [feature] for the shape of `reward`, and a loss [] that falls as the evidence rises.

    The gradient of log det G is that of tr(G⁻¹ G) with the inverse held, so the solver is not differentiated.
    """
    features, ridge = reward.features(steps), jnp.exp(2 * reward.shape.noise_size) + LEAST_RIDGE
    weighted = features * weight[None]
    gram = product("fs,gs->fg", weighted, features)
    gram += jnp.diag(ridge + RESOLUTION * jnp.diag(gram))
    covariance = inverse_of_one(lax.stop_gradient(gram))
    coefficients = lax.stop_gradient(
        product("fg,g->f", covariance, product("fs,s->f", weighted, steps.reward))
    )
    misses = steps.reward - product("f,fs->s", coefficients, features)
    error = (weight * misses**2).sum() + ridge * (coefficients**2).sum() + 1e-12
    complexity = (covariance * gram).sum() - len(gram) * jnp.log(ridge)
    return coefficients, weight.sum() * jnp.log(error) + complexity + MIXING_COST * (
        reward.shape.mixing**2
    ).sum()
