"""An even lattice over the unit cube. Tables have their nodes on the last axis, in row-major order."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.numerics import product


def side_within(count: int, dimensions: int) -> int:
    """The most points along each axis that make no more than `count` in all."""
    return int((count + 0.5) ** (1 / dimensions))


class Lattice(NamedTuple):
    """`side` nodes along each of so many `dimensions`."""

    side: int
    dimensions: int
    circular: int  # leading coordinates that wrap round: their first and last nodes coincide

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.side**self.dimensions

    @property
    def fine(self) -> bool:
        """Whether it has few enough dimensions to resolve more than a smooth model does."""
        return self.dimensions <= 3

    @property
    def ticks(self) -> Array:
        """The nodes' coordinates [side] along one axis."""
        return jnp.linspace(0, 1, self.side)

    @property
    def strides(self) -> list[int]:
        """How far apart in a table neighbours are, along each axis."""
        return [self.side**power for power in reversed(range(self.dimensions))]

    def points(self) -> Array:
        """The nodes' coordinates [dimension, node]."""
        return jnp.stack(jnp.meshgrid(*[self.ticks] * self.dimensions, indexing="ij")).reshape(-1, self.size)

    def shortest(self, difference: Array) -> Array:
        """A difference of points [dimension, ...], taken the short way round each circle."""
        if not self.circular:
            return difference
        wraps = (jnp.arange(self.dimensions) < self.circular).reshape(-1, *[1] * (difference.ndim - 1))
        return difference - jnp.where(wraps, jnp.round(difference), 0)

    def gaps(self) -> Array:
        """From each tick to each other along every axis, as [dimension, side, side]."""
        return self.shortest(jnp.stack([self.ticks[None] - self.ticks[:, None]] * self.dimensions))

    def in_spacings(self, points: Array) -> list[Array]:
        """Each coordinate of `points` [dimension, ...], brought inside the cube, from 0 to `side` − 1."""
        return [
            (along - jnp.floor(along) if i < self.circular else jnp.clip(along, 0, 1)) * (self.side - 1)
            for i, along in enumerate(points)
        ]

    def nearest(self, point: Array) -> Array:
        """The index [...] of the node nearest to each `point` [dimension, ...]."""
        pairs = zip(self.in_spacings(point), self.strides, strict=True)
        return jnp.asarray(sum(jnp.round(along).astype(jnp.int32) * stride for along, stride in pairs))

    def with_slopes(self, table: Array) -> Array:
        """`table` [node], then its central differences over one spacing, as [1 + dimension, node].

        They are limited as in van Leer's monotonised scheme, or the step at a wall would ripple.
        """
        slopes = [table]
        for i, stride in enumerate(self.strides):
            lines = table.reshape(-1, self.side, stride)
            before, after = lines[:, -2:-1], lines[:, 1:2]
            if i >= self.circular:
                before, after = 2 * lines[:, :1] - after, 2 * lines[:, -1:] - before
            lines = jnp.concatenate([before, lines, after], axis=1)
            back, ahead = lines[:, 1:-1] - lines[:, :-2], lines[:, 2:] - lines[:, 1:-1]
            limit = 2 * jnp.minimum(jnp.abs(back), jnp.abs(ahead)) * (back * ahead > 0)
            slopes.append(jnp.clip((back + ahead) / 2, -limit, limit).ravel())
        return jnp.stack(slopes)


def spread(table: Array, kernels: Array) -> Array:
    """Carry `table` [channel, old node] to [channel, new node] through a kernel that is a product over axes.

    `kernels` is [dimension, old side, new side]. With the axes taken in turn, each new node costs one side's
    worth of work instead of a whole lattice's.
    """
    channels, table = len(table), table.T
    for kernel in kernels:
        table = product("or,on->rn", table.reshape(len(kernel), -1), kernel)
    return table.reshape(channels, -1)
