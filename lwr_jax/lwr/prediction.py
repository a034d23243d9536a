"""Predictions at any number of inputs, in the caller's units and in bounded memory."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.kernels import on_cpu
from lwr_jax._xla.streams import stream
from lwr_jax.errors import UsageError
from lwr_jax.lwr import online, units
from lwr_jax.lwr.model import State
from lwr_jax.lwr.response import respond

# An accelerator takes queries in blocks whose largest intermediate array has about this many elements.
BLOCK_ELEMENTS = 2**24
BLOCK_ROWS = 128


def predict(state: State, x: ArrayLike) -> Array:
    """The prediction of eq. 2.

    Args:
        state: the model.
        x: inputs in the caller's units, [..., input].

    Returns:
        [..., *output].
    """
    return _query(_mean, state, x)


def deviation(state: State, x: ArrayLike) -> Array:
    """The standard deviation of a new target about `predict`: the noise and the model's uncertainty.

    Args:
        state: the model.
        x: inputs in the caller's units, [..., input].

    Returns:
        [..., *output]. For an adaptive model it widens away from the data.
    """
    return _query(_deviation, state, x)


def coverage(state: State, x: ArrayLike) -> Array:
    """The greatest w, to the power 1 / inputs so that it means the same in any dimension.

    Args:
        state: the model.
        x: inputs in the caller's units, [..., input].

    Returns:
        [...], from 1 at a centre to 0 far from every unit.
    """
    return _query(_coverage, state, x)


def jacobian(state: State, x: ArrayLike) -> Array:
    """The derivative of `predict`.

    Args:
        state: the model.
        x: inputs in the caller's units, [..., input].

    Returns:
        [..., *output, input].
    """
    return _query(_jacobian, state, x)


def in_blocks(query: Callable[[State, Any], Array], state: State, xs: np.ndarray) -> np.ndarray:
    """`query(state, xs)` in float64 NumPy for `xs` [row, input]. No number of rows compiles anew."""
    state = jax.device_put(state)
    parts = [np.asarray(query(state, x))[:count] for count, (x,) in online.blocks(BLOCK_ROWS, xs)]
    return np.concatenate(parts, dtype=float)


def _mean(state: State, x: Array) -> Array:
    return state.targets.restore(respond(state, x).blend)


def _deviation(state: State, x: Array) -> Array:
    at = respond(state, x)
    if state.learner:
        return state.targets.scale * jnp.sqrt(state.learner.variance(state, at, x))
    return state.targets.scale * jnp.sqrt(units.blend(state.noise, at.share)) * jnp.sqrt(1 + at.leverage)


def _coverage(state: State, x: Array) -> Array:
    nearest = respond(state, x).distance.min() / len(x)
    return jnp.where(nearest < units.FARTHEST, units.activations(nearest), 0)


_jacobian = jax.jacrev(_mean, 1)


def _query(at: Callable[[State, Array], Array], state: State, x: ArrayLike) -> Array:
    # Each eager JAX operation costs as much as hundreds of queries, so NumPy input goes straight to `jit`.
    precision, inputs = jax.dtypes.canonicalize_dtype(state.inputs.shift.dtype), len(state.centers)
    x = (np if isinstance(x, np.ndarray) else jnp).asarray(x, precision)
    if x.shape[-1:] != (inputs,):
        raise UsageError(f"x must have {inputs} inputs on its last axis; got shape {x.shape}")
    if x.ndim == 1 and isinstance(x, jax.core.Tracer):
        return at(state, x)
    return _each_row(jax.tree_util.Partial(at), state, x)


@stream
def _each_row(at: Callable[[State, Array], Array], state: State, x: Array) -> Array:
    block = None if on_cpu() else max(1, BLOCK_ELEMENTS // state.covariance_root.size)
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    # Without the checkpoint, a gradient would keep every unit's response to every row.
    result = lax.map(jax.checkpoint(lambda row: at(state, row), prevent_cse=False), rows, batch_size=block)
    return result.reshape(x.shape[:-1] + result.shape[1:])
