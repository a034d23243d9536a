"""Tile coding, hashed when the tilings do not fit the table."""

from typing import NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.writes import add_at
from lwr_jax.agents.values.base import Lesson, ValueFunction
from lwr_jax.agents.values.traces import RecentSteps
from lwr_jax.config import setting
from lwr_jax.envs.base import Box


class TilesState(NamedTuple):
    """What `Tiles` keeps. Without traces, `trace` and `recent` are None."""

    weights: Array  # [output, entry]
    trace: Array | None  # [slot]
    recent: RecentSteps | None
    low: Array  # [observation]
    high: Array  # [observation]


@final
class Tiles(ValueFunction, tag="tiles"):
    """The sum of one weight from each of several offset grids. `alpha` is shared among the tilings."""

    tilings: int = setting(8, "overlapping grids", low=1, high=64)
    tiles: int = setting(8, "tiles across each observation's range", low=1, high=4096)
    entries: int = setting(4096, "most weights an output; more tiles than this are hashed", low=1, high=2**24)
    traces: bool = setting(True, "true online TD(λ); if false, one-step TD, which touches few weights")
    trace_decay: float = setting(0.9, "λ", low=0, high=1)
    horizon: int = setting(128, "steps after which a trace is dropped", low=1, high=2**16)

    def _needed(self, inputs: int) -> int:
        return self.tilings * (self.tiles + 1) ** inputs

    def init(self, key: Array, observations: Box, outputs: int) -> TilesState:
        low, high = observations.bounds("tile coding")
        shape = (outputs, min(self._needed(len(low)), self.entries))
        weights = jnp.full(shape, self.initial_value / self.tilings, low.dtype)
        if not self.traces:
            return TilesState(weights, None, None, low, high)
        return TilesState(
            weights, jnp.zeros(self.horizon), RecentSteps.empty(self.tilings, self.horizon), low, high
        )

    def encode(self, state: TilesState, observation: Array) -> Array:
        """The entry of each tiling, [tiling]."""
        position = jnp.clip((observation - state.low) / (state.high - state.low), 0, 1) * self.tiles
        hashed = self._needed(len(position)) > self.entries
        tiling = entry = jnp.arange(self.tilings, dtype=jnp.uint32)
        for i, along in enumerate(position):
            # Odd displacements keep the tilings off the diagonal (Miller and Glanz).
            shift = (tiling * (2 * i + 1) % self.tilings).astype(along.dtype) / self.tilings
            tile = (along + shift).astype(jnp.uint32)
            entry = _mix(entry) + tile if hashed else entry * (self.tiles + 1) + tile
        return (_mix(entry) % self.entries if hashed else entry).astype(jnp.int32)

    def values(self, state: TilesState, code: Array) -> Array:
        settled = state.weights[:, code].sum(-1)
        return settled if state.recent is None else settled + state.recent.owed_to(code, len(settled))

    def learn(self, state: TilesState, lesson: Lesson) -> TilesState:
        alpha, settled = self.alpha / self.tilings, state.weights[lesson.output, lesson.code].sum()
        if state.trace is None or state.recent is None:
            step = alpha * (lesson.target - settled)
            return state._replace(weights=add_at(state.weights, lesson.output, lesson.code, step))
        recent, trace, oldest = state.recent.learn(state.trace, lesson, settled, alpha, self.trace_decay)
        return state._replace(weights=add_at(state.weights, *oldest), trace=trace, recent=recent)

    def clear(self, state: TilesState) -> TilesState:
        return state if state.trace is None else state._replace(trace=jnp.zeros_like(state.trace))


def _mix(entry: Array) -> Array:
    entry = (entry + 1) * jnp.uint32(0x9E3779B1)
    return entry ^ (entry >> 15)
