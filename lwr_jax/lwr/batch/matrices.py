"""The model in the form that refinement descends on: eq. 2 for many rows as two matrix products.

Expanding dᵀDd in powers of x loses a few digits, which descent does not need. Units are on the first axis.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.kernels import on_cpu
from lwr_jax.lwr import units
from lwr_jax.lwr.model import State

# Relative to the diagonal of D, this keeps it positive definite whatever the optimiser does.
RIDGE = 1e-5
PRIOR_COVARIANCE = 10.0
LEAST_NOISE = 1e-10
BLOCK_ROWS = 256
# Each unit's noise is drawn toward the overall noise with the weight of this many rows.
NOISE_PRIOR_ROWS = 3.0
# No squared error counts as more than this many variances, in each of these passes over the rows.
LARGEST_SQUARE, NOISE_PASSES = 16.0, 10

matmul = functools.partial(jnp.matmul, precision="highest")


class Start(NamedTuple):
    """The units before descent."""

    centers: Array  # [unit, input]
    sharpness: Array  # [unit, input] √ of D's diagonal
    factor: Array  # [unit, input, input] Cholesky factor of D with a unit diagonal
    coefficients: Array  # [unit, output, input + 1]
    active: Array  # [unit]


class Change(NamedTuple):
    """What the optimiser sees: zeros at first, in field widths. The `common` parts act on every unit."""

    centers: Array
    log_sharpness: Array
    factor: Array
    coefficients: Array
    common_log_sharpness: Array
    common_factor: Array
    common_coefficients: Array


class Model(NamedTuple):
    """The units in the form that many rows are predicted from."""

    centers: Array  # [unit, input]
    metric: Array  # [unit, input, input]
    planes: Array  # [unit, output, input + 1] the linear models about the origin
    active: Array  # [unit]


def start_from(state: State) -> Start:
    """The units of `state`, as the point that descent starts from."""
    inputs, count = state.centers.shape
    sharpness = jnp.sqrt(units.diagonals(state.metric)).T
    correlation = jnp.moveaxis(state.metric, -1, 0) / sharpness[:, None] / sharpness[..., None]
    factor = _each_matrix(jnp.linalg.cholesky, correlation + RIDGE * jnp.eye(inputs)[None])
    coefficients = jnp.moveaxis(state.coefficients.reshape(-1, inputs + 1, count), -1, 0)
    return Start(state.centers.T, sharpness, factor, coefficients, state.active)


def no_change(start: Start) -> Change:
    """The change that leaves `start` as it is."""
    own = [jnp.zeros_like(array) for array in start[:4]]
    return Change(*own, *(array[0] for array in own[1:]))


def apply(start: Start, change: Change) -> Model:
    """The model that `change` makes of `start`."""
    inputs = start.centers.shape[1]
    sharpness = start.sharpness * jnp.exp(change.log_sharpness + change.common_log_sharpness[None])
    factor = (start.factor + (change.factor + change.common_factor[None]) / inputs**0.5) * sharpness[
        ..., None
    ]
    metric = matmul(factor, factor.swapaxes(1, 2)) * (1 + RIDGE * jnp.eye(inputs)[None])
    planes = (
        _about(start.coefficients + change.coefficients, -start.centers) + change.common_coefficients[None]
    )
    return Model(start.centers + change.centers / start.sharpness, metric, planes, start.active)


def shares(model: Model, xs: Array) -> Array:
    """w / Σw at `xs` [row, input], as [row, unit]."""
    pulled = (model.metric * model.centers[:, None]).sum(-1)
    constant = jnp.where(model.active, -0.5 * (pulled * model.centers).sum(-1), -1e30)
    terms = jnp.concatenate([-0.5 * model.metric.reshape(len(pulled), -1), pulled, constant[:, None]], 1)
    return jax.nn.softmax(matmul(jnp.concatenate([_products(xs), _with_ones(xs)], 1), terms.T))


def blend(model: Model, share: Array, xs: Array) -> Array:
    """Eq. 2 at `xs` [row, input] with these shares [row, unit], as [row, output]."""
    planes = matmul(share, model.planes.reshape(len(model.planes), -1))
    return (planes.reshape(len(xs), *model.planes.shape[1:]) * _with_ones(xs)[:, None]).sum(-1)


def roughness(model: Model) -> Array:
    """How far the local models are from their mean, each measured about its centre."""
    active = model.active[:, None, None]
    difference = model.planes - jnp.mean(model.planes, 0, keepdims=True, where=active)
    return jnp.square(_about(difference, model.centers) * active).sum()


def strain(change: Change) -> Array:
    """[] The squared size of the changes to each unit's own field."""
    return (
        jnp.square(change.centers).sum()
        + jnp.square(change.log_sharpness).sum()
        + jnp.square(change.factor).sum()
    )


def restate(state: State, model: Model, xs: Array, ys: Array, weights: Array, noise: Array) -> State:
    """Put a model back into a state, with the P, mass and noise that the rows give it.

    Args:
        state, model: where to put it, and the model.
        xs, ys, weights: standardised rows, [row, input], [row, output] and [row].
        noise: a first estimate of the errors' variance, [output].

    Returns:
        The new state.
    """
    (count, inputs), blocks = model.centers.shape, tuple(map(_in_blocks, (xs, ys, weights)))

    def unit_sums(terms: Callable[[Array, Array, Array], Array], size: int) -> Array:
        """Σ weight × share × terms(x, y, share) over the rows, as [unit, size]."""

        def add(sums: Array, block: tuple[Array, ...]) -> tuple[Array, None]:
            x, y, weight = block
            share = shares(model, x)
            return sums + matmul((share * weight[:, None]).T, terms(x, y, share)), None

        return lax.scan(add, jnp.zeros((count, size)), blocks)[0]

    identity = jnp.eye(inputs + 1)[None]
    moments = unit_sums(lambda x, y, share: _products(_with_ones(x)), identity.size)
    mass, moments = moments[:, -1:], moments.reshape(count, inputs + 1, inputs + 1)
    # The prior on each slope is about the unit's centre; the relative ridge outweighs rounding.
    prior = _about(jnp.broadcast_to(identity, moments.shape), model.centers)
    precision = moments * (1 + RIDGE * identity) + matmul(prior, prior.swapaxes(1, 2)) / PRIOR_COVARIANCE
    root = _each_matrix(lambda own: jnp.linalg.inv(jnp.linalg.cholesky(own)), precision)

    def refit(_: int, noise: Array) -> Array:
        """Scale each unit's noise by how far the blended noise is off there."""

        def ratio(x: Array, y: Array, share: Array) -> Array:
            return jnp.minimum(jnp.square(y - blend(model, share, x)) / matmul(share, noise), LARGEST_SQUARE)

        own = jnp.log(noise * unit_sums(ratio, ys.shape[1]) / (mass + 1e-30) + LEAST_NOISE)
        overall = (mass * own).sum(0, keepdims=True) / (mass.sum() + 1e-30)
        return jnp.exp((mass * own + NOISE_PRIOR_ROWS * overall) / (mass + NOISE_PRIOR_ROWS))

    noise = lax.fori_loop(0, NOISE_PASSES, refit, jnp.tile(noise, (count, 1)))
    coefficients = jnp.moveaxis(_about(model.planes, model.centers), 0, -1)
    return state._replace(
        centers=model.centers.T,
        metric=jnp.moveaxis(model.metric, 0, -1),
        coefficients=coefficients.reshape(state.coefficients.shape),
        covariance_root=_about(root, model.centers).transpose(2, 1, 0),
        mass=mass[:, 0],
        noise=noise.T.reshape(state.noise.shape),
    )


def _in_blocks(array: Array) -> Array:
    padded = jnp.pad(array, [(0, -len(array) % BLOCK_ROWS)] + [(0, 0)] * (array.ndim - 1))
    return padded.reshape(-1, BLOCK_ROWS, *array.shape[1:])


def _each_matrix(function: Callable[[Array], Array], matrices: Array) -> Array:
    """On a CPU, batched LAPACK waits for XLA's threads from one of them, so concurrent fits deadlock."""
    return lax.map(function, matrices) if on_cpu() else function(matrices)


def _about(planes: Array, points: Array) -> Array:
    """Linear models [unit, any, input + 1] restated about `points` [unit, input]."""
    rise = (planes[..., :-1] * points[:, None]).sum(-1, keepdims=True)
    return planes + jnp.where(jnp.arange(planes.shape[-1])[None, None] == points.shape[1], rise, 0)


def _with_ones(xs: Array) -> Array:
    return jnp.concatenate([xs, jnp.ones_like(xs[:, :1])], 1)


def _products(xs: Array) -> Array:
    return (xs[:, None] * xs[..., None]).reshape(len(xs), -1)
