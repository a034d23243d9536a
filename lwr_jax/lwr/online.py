"""Learning one sample at a time, by whichever learner the config belongs to."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.streams import stream
from lwr_jax.errors import UsageError
from lwr_jax.lwr import adaptive, paper
from lwr_jax.lwr.state import Info, State

Learner = paper.Config | adaptive.Adaptive


def update(
    config: Learner, state: State, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0
) -> tuple[State, Info]:
    """Learn from one sample: `x` [input], `y` [*output]. A weight of 0 leaves the state as it is."""
    x, y, weight = checked_samples(state, x, y, weight, ())
    valid = jnp.isfinite(x).all() & jnp.isfinite(y).all() & jnp.isfinite(weight) & (weight >= 0)
    x, y = jnp.where(jnp.isfinite(x), x, state.inputs.shift), jnp.where(valid, y, state.targets.shift)
    learn: Callable[..., tuple[State, Array, Array]] = (
        paper.learn if isinstance(config, paper.Config) else adaptive.learn
    )
    state, prediction, full = learn(config, state, x, y, jnp.where(valid, weight, 0))
    return state, Info(prediction, ~valid, ~jnp.isfinite(prediction).all(), full)


def fit(
    config: Learner, state: State, xs: ArrayLike, ys: ArrayLike, weights: ArrayLike = 1.0
) -> tuple[State, Info]:
    """`update` on each row of `xs` [sample, input] and `ys` [sample, *output], in order."""
    xs = jnp.asarray(xs, state.centers.dtype)
    return _scan(config, state, *checked_samples(state, xs, ys, weights, xs.shape[:1]))


@stream
def _scan(config: Learner, state: State, *samples: Array) -> tuple[State, Info]:
    return lax.scan(lambda state, sample: update(config, state, *sample), state, samples)


def checked_samples(
    state: State, x: ArrayLike, y: ArrayLike, weight: ArrayLike, rows: tuple[int, ...]
) -> tuple[Array, Array, Array]:
    """The samples in the model's precision, if their shapes fit it."""
    x, y, weight = (jnp.asarray(array, state.centers.dtype) for array in (x, y, weight))
    if not weight.ndim:
        weight = jnp.broadcast_to(weight, rows)
    for name, array, shape in (
        ("inputs", x, rows + state.inputs.shift.shape),
        ("targets", y, rows + state.targets.shift.shape),
        ("weights", weight, rows),
    ):
        if array.shape != shape:
            raise UsageError(f"{name} must have shape {shape} for this model; got {array.shape}")
    return x, y, weight
