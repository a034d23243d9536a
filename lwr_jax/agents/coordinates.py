"""The coordinates in which an agent lays out its grids."""

import math
from typing import final

import jax.numpy as jnp
from jax import Array

from lwr_jax.config import Config, setting
from lwr_jax.envs.base import Box
from lwr_jax.errors import UsageError


@final
class Coordinates(Config, tag="coordinates"):
    """An observation with each leading (cos, sin) pair read as one angle, which saves a grid one axis."""

    angles: int = setting(0, "leading (cos, sin) pairs of the observation", low=0)
    reach: tuple[float, ...] = setting(
        (), "share of each coordinate's range that the grids cover, about its middle", positive=True
    )

    def box(self, observations: Box) -> Box:
        """The range of the coordinates, given that of the `observations`."""
        if 2 * self.angles > len(observations.low):
            raise UsageError(f"angles must be at most {len(observations.low) // 2} here; got {self.angles}")
        low = (-math.pi,) * self.angles + observations.low[2 * self.angles :]
        high = (math.pi,) * self.angles + observations.high[2 * self.angles :]
        reach = self.reach or (1.0,) * len(low)
        if len(reach) != len(low) or any(share != 1 for share in reach[: self.angles]):
            raise UsageError(f"reach must have {len(low)} values, and be 1 for angles; got {self.reach}")
        margins = [
            0.0 if share == 1 else (1 - share) * (b - a) / 2
            for a, b, share in zip(low, high, reach, strict=True)
        ]
        return Box(
            tuple(a + margin for a, margin in zip(low, margins, strict=True)),
            tuple(b - margin for b, margin in zip(high, margins, strict=True)),
        )

    def read(self, observation: Array) -> Array:
        """The coordinates [coordinate] of `observation` [observation]."""
        if not self.angles:
            return observation
        pairs, rest = observation[: 2 * self.angles], observation[2 * self.angles :]
        return jnp.concatenate([jnp.arctan2(pairs[1::2], pairs[::2]), rest])

    def observation(self, point: Array) -> Array:
        """The inverse of `read`."""
        angles = point[: self.angles]
        return jnp.concatenate(
            [jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1).ravel(), point[self.angles :]]
        )
