"""The shift and scale that take inputs or targets into a model's own coordinates."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

# A column's scale is settled once its value has changed this often.
WARM_UP = 1000


class Scaling(NamedTuple):
    shift: Array  # [column]
    scale: Array  # [column] 0 while the column has been constant
    changes: Array  # [column] values that the estimate rests on
    last: Array  # [column] the latest of them

    def standardize(self, values: Array) -> Array:
        """Values so far out that their squares would overflow are brought in."""
        limit = float(jnp.finfo(values.dtype).max) ** 0.25
        varies = self.scale > 0
        return jnp.clip(
            jnp.where(varies, values - self.shift, 0) / jnp.where(varies, self.scale, 1), -limit, limit
        )

    def restore(self, standardized: Array) -> Array:
        return self.shift + self.scale * standardized


def fixed(shift: Array, scale: Array) -> Scaling:
    """A scaling that samples leave alone, except in columns whose scale is 0."""
    return Scaling(shift, scale, jnp.where(scale > 0, WARM_UP, 1).astype(jnp.int32), shift)


def identity(shape: tuple[int, ...]) -> Scaling:
    return fixed(jnp.zeros(shape), jnp.ones(shape))


def unknown(shape: tuple[int, ...]) -> Scaling:
    return Scaling(jnp.zeros(shape), jnp.zeros(shape), jnp.zeros(shape, jnp.int32), jnp.zeros(shape))


def observe(scaling: Scaling, values: Array) -> Scaling:
    """Update the running mean and deviation of the columns that are warming up and have changed.

    Early values fade, and later ones are clipped, so that no single outlier sets the scale.
    """
    shift, scale, changes, last = scaling
    counts = (changes < WARM_UP) & ((values != last) | (changes == 0))
    rate = jnp.where(counts, 2 / (changes.astype(values.dtype) + 2), 0)
    # Neighbouring values this much closer than the scale show that an outlier came first: fade it fast.
    rate = jnp.where(counts & (changes < 64) & (jnp.abs(values - last) < 0.03 * scale), 0.5, rate)
    gap = jnp.where(changes < 8, values - shift, jnp.clip(values - shift, -8 * scale, 8 * scale))
    scale = jnp.where(counts, jnp.sqrt(1 - rate) * jnp.hypot(scale, jnp.sqrt(rate) * gap), scale)
    return Scaling(shift + rate * gap, scale, changes + counts, jnp.where(counts, values, last))
