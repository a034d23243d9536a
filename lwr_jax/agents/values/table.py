"""A look-up table: the LWR paper's baseline (eq. 11)."""

from typing import NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.values.base import Lesson, ValueFunction
from lwr_jax.config import setting
from lwr_jax.envs.base import Box
from lwr_jax.errors import UsageError

MAX_CELLS = 2**24


class TableState(NamedTuple):
    """What `Table` keeps."""

    entries: Array  # [cell, output]
    low: Array  # [observation]
    high: Array  # [observation]


@final
class Table(ValueFunction, tag="table"):
    """One value for each cell of an even grid over the observation's bounds."""

    bins: int = setting(30, "cells along each observation", low=1)

    def init(self, key: Array, observations: Box, outputs: int) -> TableState:
        cells = self.bins ** len(observations.low)
        if cells > MAX_CELLS:
            raise UsageError(f"bins={self.bins} makes {cells:,} cells; at most {MAX_CELLS:,} are allowed")
        low, high = observations.bounds("a table")
        return TableState(jnp.full((cells, outputs), self.initial_value, low.dtype), low, high)

    def encode(self, state: TableState, observation: Array) -> Array:
        position = (observation - state.low) / (state.high - state.low) * self.bins
        index = jnp.clip(position, 0, self.bins - 1).astype(jnp.int32)
        return jnp.asarray(sum(along * self.bins**i for i, along in enumerate(index[::-1])))

    def values(self, state: TableState, code: Array) -> Array:
        return state.entries[code]

    def learn(self, state: TableState, lesson: Lesson) -> TableState:
        error = lesson.target - state.entries[lesson.code, lesson.output]
        return state._replace(entries=state.entries.at[lesson.code, lesson.output].add(self.alpha * error))
