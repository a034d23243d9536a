"""Predictions at any number of inputs, in the caller's units and in bounded memory."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.kernels import on_cpu
from lwr_jax._xla.streams import stream
from lwr_jax.errors import UsageError
from lwr_jax.lwr import units
from lwr_jax.lwr.response import respond
from lwr_jax.lwr.state import State

# An accelerator takes queries in blocks whose largest intermediate array has about this many elements.
BLOCK_ELEMENTS = 2**24


def predict(state: State, x: ArrayLike) -> Array:
    """Eq. 2 at `x` [..., input], as [..., *output]."""
    return _query(_mean, state, x)


def deviation(state: State, x: ArrayLike) -> Array:
    """The standard deviation of a new target about `predict`: the noise and the model's own uncertainty."""
    return _query(_deviation, state, x)


def coverage(state: State, x: ArrayLike) -> Array:
    """The greatest w at `x` [..., input], to the power 1 / inputs: 1 at a centre, 0 far from every unit."""
    return _query(_coverage, state, x)


def jacobian(state: State, x: ArrayLike) -> Array:
    """The derivative of `predict`, as [..., *output, input]."""
    return _query(_jacobian, state, x)


def _mean(state: State, x: Array) -> Array:
    return state.targets.restore(respond(state, state.inputs.standardize(x)).blend)


def _deviation(state: State, x: Array) -> Array:
    at = respond(state, state.inputs.standardize(x))
    return state.targets.scale * jnp.sqrt((at.share * state.noise).sum(-1)) * jnp.sqrt(1 + at.leverage)


def _coverage(state: State, x: Array) -> Array:
    nearest = respond(state, state.inputs.standardize(x)).distance.min() / len(x)
    return jnp.where(nearest < units.FARTHEST, units.activations(nearest), 0)


_jacobian = jax.jacrev(_mean, 1)


def _query(at: Callable[[State, Array], Array], state: State, x: ArrayLike) -> Array:
    # Each eager JAX operation costs as much as hundreds of queries, so NumPy input goes straight to `jit`.
    x, inputs = (np if isinstance(x, np.ndarray) else jnp).asarray(x, state.centers.dtype), len(state.centers)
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
