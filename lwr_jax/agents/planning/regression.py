"""Locally weighted regression of several outputs on a batch, with units that follow the data.

    ŷ(x, u) = θᵀ φ(x, u) + Σₖ wₖ(x) βₖᵀ x̃ₖ / Σₖ wₖ(x),    x̃ₖ = (x − cₖ, u, 1)

The second term is eq. 2–4 of the LWR paper, and φ is a quadratic that all units share. The extra inputs u,
such as an action, enter the models but not the fields. Every coefficient has a Gaussian prior whose variance
is estimated from the data (MacKay's evidence rule), so that a unit departs from the shared law only as far as
its samples support. Samples lie on the last axis of every array.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.numerics import RESOLUTION, draw_evenly, inverse, moments, product
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.lwr import units

PLACEMENT_SAMPLES, PLACEMENT_PASSES = 1024, 3
EVIDENCE_PASSES = 3
# Beyond this many inputs the shared quadratic has no products of different inputs, whose number is squared.
MOST_CROSSED_INPUTS = 24

Linear = Callable[[Array], Array]


class Fields(NamedTuple):
    """Round Gaussian fields over standardised inputs."""

    mean: Array  # [input]
    scale: Array  # [input] standard deviation
    centers: Array  # [input, unit] standardised
    width: Array  # [] standard deviation of a field

    def standardise(self, x: Array) -> Array:
        """`x` [input, sample] less the mean, over the scale."""
        return (x - self.mean[:, None]) / self.scale[:, None]

    def shares(self, z: Array) -> Array:
        """w / Σw at standardised inputs `z` [input, sample], as [sample, unit]."""
        return units.shares(squared_distances(self.centers / self.width, z / self.width))

    def view(self, name: str, angles: int) -> ReceptiveFields:
        """The fields of what is called `name`, with the leading `angles` (cos, sin) pairs as angles."""
        mean, scale, centers, width = (np.asarray(part) for part in self)
        centers = np.asarray(
            jax.vmap(Coordinates(angles=angles).read, 1, 1)(mean[:, None] + scale[:, None] * centers)
        )
        scale = np.concatenate([scale[: 2 * angles].reshape(-1, 2).mean(1), scale[2 * angles :]])
        metric = np.repeat(np.diag((width * scale) ** -2.0)[..., None], centers.shape[1], -1)
        return ReceptiveFields(name, centers, metric, angles)


class Coefficients(NamedTuple):
    """The parameters that are fitted once the fields are placed."""

    shared: Array  # [output, term] θ
    local: Array  # [output, feature, unit] β


class Design(NamedTuple):
    """All that a prediction needs to know of some inputs."""

    terms: Array  # [term, sample] φ
    features: Array  # [feature, sample] (z, u, 1)
    shares: Array  # [sample, unit]


def blank(inputs: int, outputs: int, count: int) -> tuple[Fields, Coefficients]:
    """`count` units over so many `inputs` and no extra ones, whose `outputs` are all 0."""
    fields = Fields(jnp.zeros(inputs), jnp.ones(inputs), jnp.zeros((inputs, count)), jnp.ones(()))
    size = len(terms(jnp.zeros((inputs, 1))))
    return fields, Coefficients(jnp.zeros((outputs, size)), jnp.zeros((outputs, inputs + 1, count)))


def place(x: Array, weight: Array, count: int, width: float) -> Fields:
    """Cover the inputs `x` [input, sample], weighted by `weight` [sample], with `count` units by k-means.

    The fields' standard deviation is `width` times a sample's typical distance to the nearest centre.
    """
    middle, scale = moments(x, weight)
    z = (x[:, draw_evenly(weight, PLACEMENT_SAMPLES)] - middle[:, None]) / scale[:, None]

    def move(centers: Array, _: None) -> tuple[Array, Array]:
        distance = squared_distances(centers, z)
        nearest = distance.min(1, keepdims=True)
        member = (distance <= nearest + 1e-6).astype(z.dtype)
        moved = (product("is,su->iu", z, member) + 1e-3 * centers) / (member.sum(0) + 1e-3)[None]
        return moved, jnp.abs(nearest).mean()

    first = z[:, (np.arange(count) * 2 + 1) * PLACEMENT_SAMPLES // (2 * count)]
    centers, spread = lax.scan(move, first, length=PLACEMENT_PASSES)
    # However tightly a few samples cluster, a field must take in enough of them to fit its slopes.
    sparse = ((weight > 0).sum(dtype=z.dtype) / (len(x) + 1) + 1) ** (-1 / len(x))
    return Fields(middle, scale, centers, width * jnp.maximum(jnp.sqrt(spread[-1]), sparse))


def design(fields: Fields, x: Array, extra: Array | None = None) -> Design:
    """Evaluate the fields and features at `x` [input, sample] and `extra` [extra, sample]."""
    z = fields.standardise(x)
    inputs = z if extra is None else jnp.concatenate([z, extra])
    return Design(terms(inputs), jnp.concatenate([inputs, jnp.ones_like(z[:1])]), fields.shares(z))


def predict(fields: Fields, coefficients: Coefficients, at: Design) -> Array:
    """The regression's outputs at the samples of `at`, as [output, sample]."""
    return product("ot,ts->os", coefficients.shared, at.terms) + _blend(fields, coefficients.local, at)


def predict_one(fields: Fields, coefficients: Coefficients, x: Array) -> Array:
    """`predict` [output] at one input `x` [input], in a form that suits a step of a control loop."""
    z = (x - fields.mean) / fields.scale
    offset = units.offsets(fields.centers, z)
    local = units.local_predictions(coefficients.local, units.features(offset, jnp.ones_like(z)))
    share = units.shares((offset**2).sum(0) / fields.width**2)
    return units.blend(local, share) + (coefficients.shared * terms(z[:, None]).T).sum(1)


def fit(fields: Fields, at: Design, y: Array, weight: Array, passes: int = 0) -> Coefficients:
    """Fit the targets `y` [output, sample], weighted by `weight` [sample].

    Each unit is first fitted on its own, as in the paper. Each of `passes` further steps moves all units
    toward the least error of their blend, which is much lower on a curved function.
    """
    shared = fit_linear(at.terms, y, weight)
    y -= product("ot,ts->os", shared, at.terms)
    weighted = at.shares * weight[:, None]

    def project(targets: Array) -> Array:
        return _about_centers(fields, product("ofs,su->ofu", targets[:, None] * at.features[None], weighted))

    gram = _about_centers(fields, project(at.features).swapaxes(0, 1))
    local, common, covariance, ridge = _regress(gram, project(y), product("os,su->ou", y**2, weighted))

    if not passes:
        return Coefficients(shared, local)

    def curvature(direction: Array) -> Array:
        return project(_blend(fields, direction, at)) + ridge[..., None] * direction

    downhill = project(y - _blend(fields, local, at)) - ridge[..., None] * (local - common[..., None])
    step = _conjugate_gradients(curvature, downhill, lambda pull: (covariance * pull[:, None]).sum(2), passes)
    return Coefficients(shared, local + step)


def _conjugate_gradients(apply: Linear, target: Array, precondition: Linear, passes: int) -> Array:
    """An approximate solution x of `apply`(x) = `target` [output, feature, unit], for each output apart."""

    def inner(a: Array, b: Array) -> Array:
        return (a * b).sum((1, 2), keepdims=True)

    def iterate(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        x, residual, direction, last_size = carry
        steepest = precondition(residual)
        size = inner(residual, steepest)
        direction = steepest + jnp.where(last_size > 0, size / last_size, 0) * direction
        image = apply(direction)
        length = jnp.where(inner(direction, image) > 0, size / inner(direction, image), 0)
        return x + length * direction, residual - length * image, direction, size

    zeros = jnp.zeros_like(target)
    return lax.fori_loop(0, passes, iterate, (zeros, target, zeros, inner(zeros, zeros)))[0]


def fit_linear(features: Array, y: Array, weight: Array) -> Array:
    """Coefficients [output, feature] of one model of `y` [output, sample]. The last feature must be 1."""
    offset = (y * weight[None]).sum(1) / (weight.sum() + 1e-30)
    y, weighted = y - offset[:, None], features * weight[None]
    gram, moment = product("fs,gs->fg", weighted, features), product("os,fs->of", y, weighted)
    squares = (y**2 * weight[None]).sum(1)
    return _regress(gram[..., None], moment[..., None], squares[:, None])[0][..., 0].at[:, -1].add(offset)


def _regress(gram: Array, moment: Array, squares: Array) -> tuple[Array, Array, Array, Array]:
    """Ridge regression in each unit toward a model common to all, with each feature's ridge set by evidence.

    Args:
        gram: Σ w x̃ x̃ᵀ, [feature, feature, unit].
        moment: Σ w y x̃, [output, feature, unit].
        squares: Σ w y², [output, unit].

    Returns:
        The units' coefficients [output, feature, unit], the common ones [output, feature], the inverse of
        each ridged Gram matrix [output, feature, feature, unit], and the ridges [output, feature].
    """
    size, _, count = gram.shape
    eye = jnp.eye(size, dtype=gram.dtype)[None, ..., None]
    samples, total = gram[-1, -1].sum(), squares.sum(-1) + 1e-30
    floor = RESOLUTION * units.diagonals(gram)[None, :, None] + 1e-6

    def solve(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        ridge = carry[-1]
        covariance = inverse(gram[None] + eye * (ridge[:, :, None, None] + floor))
        hat = product("ofgu,ghu->ofhu", covariance, gram)
        own = (covariance * moment[:, None]).sum(2)
        common = jnp.zeros_like(ridge)
        if count > 1:
            curvature = (ridge[..., None] * hat.sum(-1))[..., None]
            spread = inverse(curvature + eye * (1e-3 * curvature + 1e-3))[..., 0]
            common = (spread * (ridge * own.sum(-1))[:, None]).sum(-1)
        departure = own - (hat * common[:, None, :, None]).sum(2)
        local = common[..., None] + departure
        fitted = (gram[None] * local[:, None]).sum(2)
        error = jnp.maximum(total + (local * (fitted - 2 * moment)).sum((1, 2)), RESOLUTION * total)
        determined = jnp.maximum((hat * eye).sum((2, 3)), 1e-6)
        noise = error / jnp.maximum(samples - determined.sum(1), 1)
        following = noise[:, None] * determined / ((departure**2).sum(-1) + 1e-30)
        return local, common, covariance, ridge, jnp.clip(following, 1e-4, 1e6)

    ones = jnp.ones_like(moment[..., 0])
    first = (moment, ones, jnp.zeros((len(moment), *gram.shape), gram.dtype), ones, 0.1 * ones)
    local, common, covariance, ridge, _ = lax.fori_loop(0, EVIDENCE_PASSES, solve, first)
    return local, common, covariance, ridge


def terms(inputs: Array) -> Array:
    """φ [term, sample] of `inputs` [input, sample]: the products of two, the inputs, then 1."""
    first, second = np.triu_indices(len(inputs))
    wanted = (first == second) | (len(inputs) <= MOST_CROSSED_INPUTS)
    return jnp.concatenate(
        [inputs[first[wanted]] * inputs[second[wanted]], inputs, jnp.ones_like(inputs[:1])]
    )


def _padded_centers(fields: Fields, features: int) -> Array:
    return jnp.pad(fields.centers, ((0, features - len(fields.centers)), (0, 0)))[None]


def _about_centers(fields: Fields, sums: Array) -> Array:
    """Sums [n, feature, unit] over (z, u, 1), as sums over each unit's own (z − c, u, 1)."""
    return sums - _padded_centers(fields, sums.shape[1]) * sums[:, -1:]


def _blend(fields: Fields, local: Array, at: Design) -> Array:
    """Eq. 2, with the models blended before they are evaluated, so that the work is one matrix product."""
    about_origin = local.at[:, -1].add(-(local * _padded_centers(fields, local.shape[1])).sum(1))
    return units.local_predictions(product("ofu,su->ofs", about_origin, at.shares), at.features)


def squared_distances(centers: Array, z: Array) -> Array:
    """From each of `centers` [input, unit] to each of `z` [input, sample], as [sample, unit]."""
    return (z**2).sum(0)[:, None] + (centers**2).sum(0)[None] - 2 * product("is,iu->su", z, centers)
