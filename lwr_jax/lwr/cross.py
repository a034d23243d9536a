"""The paper's test function: two ridges of different widths and a bump (eq. 8 and 9)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

LOW, HIGH = (-1.0, -1.0), (1.0, 1.0)
PAPER_SHIFT = (0.1, 0.15)
Shift = tuple[float, float] | Array


def cross(x: ArrayLike, shift: Shift = (0.0, 0.0)) -> Array:
    """The noise-free target at `x` [..., 2], with its peak moved to `shift`."""
    first, second = jnp.unstack(
        jnp.square(jnp.asarray(x) - jnp.broadcast_to(jnp.asarray(shift), jnp.shape(x))), axis=-1
    )
    ridges = jnp.maximum(jnp.exp(-10 * first), jnp.exp(-50 * second))
    return jnp.maximum(ridges, 1.25 * jnp.exp(-5 * (first + second)))


def samples(key: Array, count: int, shift: Shift = (0.0, 0.0), noise: float = 0.1) -> tuple[Array, Array]:
    """Uniform inputs [count, 2] and their targets [count], with noise of standard deviation `noise`."""
    input_key, noise_key = jax.random.split(key)
    xs = jax.random.uniform(input_key, (count, 2), minval=-1, maxval=1)
    return xs, cross(xs, shift) + noise * jax.random.normal(noise_key, (count,))


def grid(side: int = 41) -> Array:
    """The test inputs, as [side * side, 2]."""
    ticks = jnp.linspace(-1, 1, side)
    return jnp.stack(jnp.meshgrid(ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 2)


def normalized_error(predictions: ArrayLike, targets: ArrayLike) -> Array:
    """nMSE: the mean squared error over the targets' variance."""
    return jnp.mean(jnp.square(jnp.subtract(predictions, targets))) / jnp.var(targets)
