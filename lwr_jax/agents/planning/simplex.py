"""Interpolation on a lattice by Kuhn's triangulation, which reads d + 1 nodes where a cube has 2ᵈ."""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.planning.lattice import Lattice


class Simplex(NamedTuple):
    """The corners around each of some points. Every array has the points' shape."""

    nodes: list[Array]  # [corner]
    weights: list[Array]  # [corner]
    offsets: list[list[Array]]  # [corner][dimension] from the corner to the point, in spacings

    def read(self, table: Array) -> Array:
        """`table` [node], interpolated linearly."""
        return jnp.asarray(sum(weight * _at(table, node) for node, weight, _ in zip(*self, strict=True)))

    def read_curved(self, models: Array) -> Array:
        """A blend of the corners' local linear `models` [1 + dimension, node], from `Lattice.with_slopes`.

        Half of each slope makes it exact for a quadratic. Linear interpolation instead blurs the table a
        little on every backup, which a planner mistakes for free motion. The result is kept within the
        corners' values, so that repeated backups stay bounded.
        """
        # One flat table gives each read an index of its own, which a GPU then fuses with it.
        table, size = models.ravel(), models.shape[1]
        corners = [_at(table, node) for node in self.nodes]
        bend = sum(
            weight * sum(_at(table, node + i * size) * along for i, along in enumerate(offset, 1))
            for node, weight, offset in zip(*self, strict=True)
        )
        lowest, highest = (functools.reduce(pick, corners) for pick in (jnp.minimum, jnp.maximum))
        return jnp.clip(self.read(table) + bend / 2, lowest, highest)


def around(lattice: Lattice, points: Array) -> Simplex:
    """The simplex of each of `points` [dimension, ...]."""
    first, fractions = jnp.uint32(0), []
    for along, stride in zip(lattice.in_spacings(points), lattice.strides, strict=True):
        cell = jnp.clip(along.astype(jnp.int32), 0, lattice.side - 2)
        first += cell.astype(jnp.uint32) * stride
        fractions.append(along - cell)
    # The corners follow the cell's edges from the largest fraction down. A sorting network vectorises.
    edges = [(part, jnp.uint32(stride)) for part, stride in zip(fractions, lattice.strides, strict=True)]
    for end in range(len(edges) - 1, 0, -1):
        for i in range(end):
            (a, a_stride), (b, b_stride) = edges[i : i + 2]
            edges[i] = jnp.maximum(a, b), jnp.where(a < b, b_stride, a_stride)
            edges[i + 1] = jnp.minimum(a, b), jnp.where(a < b, a_stride, b_stride)
    nodes, weights, offsets, remaining = [first], [], [fractions], jnp.ones_like(fractions[0])
    for fraction, step in edges:
        nodes.append(nodes[-1] + step)
        weights.append(remaining - fraction)
        # Edges are told apart by stride: a GPU may compute a fraction twice and round it differently.
        pairs = zip(offsets[-1], lattice.strides, strict=True)
        offsets.append([part - (step == stride) for part, stride in pairs])
        remaining = fraction
    return Simplex(nodes, [*weights, remaining], offsets)


def _at(table: Array, node: Array) -> Array:
    return table.at[node].get(mode="promise_in_bounds")
