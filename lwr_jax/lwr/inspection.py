"""What a model has learnt, in the caller's own units."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lwr_jax.lwr.model import State
from lwr_jax.lwr.prediction import jacobian


class LocalModels(NamedTuple):
    """Unit k predicts values[k] + slopes[k] · d with weight exp(−½ dᵀ metrics[k] d), d = x − centers[k]."""

    centers: np.ndarray  # [unit, input]
    metrics: np.ndarray  # [unit, input, input]
    values: np.ndarray  # [unit, *output]
    slopes: np.ndarray  # [unit, *output, input]
    noise: np.ndarray  # [unit, *output] the standard deviation of the targets about the prediction there


def local_models(state: State) -> LocalModels:
    """List a model's units. It cannot be traced, since their number depends on the state.

    Args:
        state: one model.

    Returns:
        The units in use, in float64 and in the units of the caller's inputs and targets.
    """
    active, arrays = np.asarray(state.active), (state.centers, state.metric, state.coefficients, state.noise)
    centers, metrics, coefficients, noise = (np.moveaxis(np.asarray(a, float), -1, 0)[active] for a in arrays)
    inputs, targets = jax.tree.map(lambda array: np.asarray(array, float), (state.inputs, state.targets))
    inverse = 1 / np.where(inputs.scale > 0, inputs.scale, np.inf)
    return LocalModels(
        centers=inputs.restore(centers),
        metrics=metrics * inverse[:, None] * inverse,
        values=targets.restore(coefficients[..., -1]),
        slopes=coefficients[..., :-1] * targets.scale[..., None] * inverse,
        noise=np.sqrt(noise) * targets.scale,
    )


def relevance(state: State, xs: ArrayLike) -> Array:
    """How much each input matters: the typical change of the prediction for one standard deviation of it.

    Args:
        state: the model.
        xs: inputs to judge it at, [row, input].

    Returns:
        The root mean square of the derivative times the input's deviation, as [*output, input], in the
        targets' units.
    """
    return typical_change(jacobian(state, xs), jnp.asarray(xs))


def typical_change(slopes: Array | np.ndarray, xs: Array | np.ndarray) -> Array:
    """`relevance`, from the derivatives `slopes` [row, *output, input] at `xs` [row, input]."""
    xp = slopes.__array_namespace__()
    return xp.sqrt(xp.mean(xp.square(slopes * xp.broadcast_to(xs.std(0), slopes.shape)), axis=0))
