"""The map from observations to a lattice's unit cube, which is drawn afresh from the data at each plan."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.numerics import extent, mean, moments
from lwr_jax.agents.planning.lattice import Lattice
from lwr_jax.agents.planning.replay import Transitions
from lwr_jax.envs.base import Box

# Share of the visited range that the lattice adds at each end. More reaches farther, but more coarsely.
MARGIN = 0.1
DEVIATIONS = 2.8  # to each side of the mean, for a cube that is trimmed
UNBOUNDED = 2.0**100
RELEVANT_STEPS = 25  # see `Chart._relevant`
ROUNDNESS = 0.1  # the most by which a pair's squared radius strays from 1, as a root mean square


class Chart(NamedTuple):
    """Leading coordinates are angles, each read from a (cosine, sine) pair; the rest are observations."""

    order: Array  # [observation] int32: the pairs, then the other observations
    box: Array  # [2, observation] the task's bounds, made finite
    low: Array  # [coordinate] the lattice's corners
    high: Array  # [coordinate]

    @property
    def angles(self) -> int:
        """The number of pairs."""
        return len(self.order) - len(self.low)

    def coordinates(self, observations: Array) -> Array:
        """`observations` [observation, sample] as [coordinate, sample]."""
        if not self.angles:
            return observations
        ordered, paired = observations[self.order], 2 * self.angles
        middle, radius = self._circles()
        pairs = (ordered[:paired] - middle) / radius
        return jnp.concatenate([jnp.arctan2(pairs[1::2], pairs[::2]), ordered[paired:]])

    def locate(self, observations: Array) -> Array:
        """`observations` [observation, sample] as points [coordinate, sample] of the unit cube."""
        return (self.coordinates(observations) - self.low[:, None]) / (self.high - self.low)[:, None]

    def observations(self, points: Array) -> Array:
        """The inverse of `locate`."""
        values = self.low[:, None] + points * (self.high - self.low)[:, None]
        if not self.angles:
            return values
        angles, (middle, radius) = values[: self.angles], self._circles()
        pairs = jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1).reshape(2 * self.angles, -1)
        return jnp.concatenate([middle + radius * pairs, values[self.angles :]])[jnp.argsort(self.order)]

    def paired(self, seen: Transitions) -> tuple["Chart", Array]:
        """The chart with the pairs that come nearest to circles in their boxes, and whether they are."""
        low, high = self.box[..., None]
        squares = jnp.minimum(((seen.raw.following - (high + low) / 2) / ((high - low) / 2 + 1e-30)) ** 2, 4)
        share = (seen.weight / (seen.weight.sum() + 1e-30))[None, None]
        stray = ((squares[:, None] + squares[None] - 1) ** 2 * share).sum(-1)
        index, rank, found = jnp.arange(len(low)), jnp.arange(len(low)), jnp.array(True)
        stray = jnp.where(index[:, None] < index[None], stray, jnp.inf)
        for pair in range(self.angles):
            first, second = jnp.divmod(stray.argmin(), len(low))
            found &= stray.min() < ROUNDNESS**2
            taken = (index == first) | (index == second)
            rank = jnp.where(taken, index + (pair - self.angles) * len(low), rank)
            stray = jnp.where(taken[:, None] | taken[None], jnp.inf, stray)
        return self._replace(order=jnp.argsort(rank).astype(jnp.int32)), found

    def around(self, seen: Transitions, lattice: Lattice) -> "Chart":
        """The chart whose cube holds all that was `seen`, and a margin where the task's box has room.

        For a coarse `lattice` it leaves out the tails, to be finer where most steps are. It also puts a node
        where episodes start, since they all start within one cell, and would else all set off one way.
        """
        both = self.coordinates(jnp.hstack([seen.raw.observation, seen.raw.following]))
        least, most = extent(both, jnp.tile(seen.weight, 2))
        bottom, top = self.box[:, self.order[self.angles :]]
        lowest, highest = self._relevant(seen)
        least = jnp.where(bottom > -UNBOUNDED, least, jnp.maximum(least, lowest))
        most = jnp.where(top < UNBOUNDED, most, jnp.minimum(most, highest))
        low = jnp.maximum(least - MARGIN * (most - least), jnp.minimum(bottom, least))
        high = jnp.minimum(most + MARGIN * (most - least), jnp.maximum(top, most))
        if not lattice.fine:
            middle, deviation = moments(both, jnp.tile(seen.coverage, 2))
            low, high = (jnp.clip(middle + side * DEVIATIONS * deviation, low, high) for side in (-1, 1))
            cell = (high - low) / (lattice.side - 1) + 1e-30
            start = (mean(self.coordinates(seen.raw.observation), seen.first) - low) / cell
            low, high = (end + cell * (start - jnp.round(start)) for end in (low, high))
        high = jnp.where(high > low, high, low + jnp.abs(low) + 1)
        is_angle = jnp.arange(len(low)) < self.angles
        return self._replace(low=jnp.where(is_angle, -jnp.pi, low), high=jnp.where(is_angle, jnp.pi, high))

    def _relevant(self, seen: Transitions) -> tuple[Array, Array]:
        """The range [coordinate] around where episodes start and end, or everywhere if none has ended.

        Without it, exploring along an unbounded axis would stretch the lattice until it resolved nothing.
        """
        ended = seen.weight - seen.going_on
        weight = seen.first / (seen.first.sum() + 1e-30) + ended / (ended.sum() + 1e-30)
        before, after = self.coordinates(seen.raw.observation), self.coordinates(seen.raw.following)
        middle = mean(after, weight)
        reach = jnp.maximum(
            3 * mean(jnp.abs(after - middle[:, None]), weight),
            RELEVANT_STEPS * mean(jnp.abs(after - before), weight),
        )
        reach = jnp.where(ended.any(), reach, UNBOUNDED)
        return middle - reach, middle + reach

    def _circles(self) -> tuple[Array, Array]:
        low, high = self.box[:, self.order[: 2 * self.angles], None]
        return (high + low) / 2, (high - low) / 2


def first_chart(observations: Box, angles: int, declared: bool) -> Chart:
    """A chart of `angles` pairs before anything is seen. If `declared`, they lead and have radius 1."""
    size, box = len(observations.low), np.clip(np.array(observations, float), -UNBOUNDED, UNBOUNDED)
    if declared:
        box[:, : 2 * angles] = [[-1], [1]]
    ones = jnp.ones(size - angles)
    return Chart(jnp.arange(size, dtype=jnp.int32), jnp.array(box, float), -ones, ones)
