"""An adaptive model that stays on the device, for callers that bring NumPy rows."""

import functools
from typing import Any, final

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax._xla.dispatch import jit_for_latency
from lwr_jax._xla.packing import Layout
from lwr_jax.errors import UsageError
from lwr_jax.lwr import online, prediction
from lwr_jax.lwr.adaptive.learner import Adaptive, needs_room
from lwr_jax.lwr.model import State, with_capacity

LONGEST_BLOCK = 512


@final
class LiveModel:
    """One model with an axis of outputs and float64 scalings, whatever JAX's precision is set to."""

    _state: State | None
    _arrays: list[Array]
    _block: np.ndarray
    _capacity: int

    def __init__(self, config: Adaptive, state: State, least_units: int, most_units: int) -> None:
        """Copy `state`, with at least `least_units` slots. They double when needed, up to `most_units`."""
        self.config, self.most_units = config, most_units
        self._hold(state, least_units)

    @property
    def state(self) -> State:
        """A copy of the model, as NumPy arrays."""
        if self._state is None:
            with jax.enable_x64(True):
                self._state = jax.tree.map(np.array, self._programs.unpack(*self._arrays)[1])
        return self._state

    def learn(self, table: Any) -> bool:
        """Learn rows in order. Raises `UsageError` if the model diverges.

        Args:
            table: [row, column] of finite inputs, outputs and a weight.

        Returns:
            Whether a unit was wanted when none was free.
        """
        was_full, start = False, 0
        while start < len(table):
            block, self._state = self._block, None
            rows = table[start : start + len(block) - 1]
            block[: len(rows)], block[-1, :2] = rows, (len(rows), self.most_units)
            with jax.enable_x64(True):
                # Donating the arrays would cost a CPU a second copy of them.
                self._arrays, status = self._programs.learn(block, self._arrays)
            learnt, full, diverged, room = np.asarray(status).tolist()
            if diverged:
                raise UsageError("the model diverged: lower the rates in its settings")
            if room:
                self._hold(self.state, min(2 * self._capacity, self.most_units))
            was_full, start = (was_full or bool(full)) and not room, start + learnt
        return was_full

    def predict_one(self, x: Any, with_deviation: bool) -> np.ndarray:
        """The prediction at `x` [input] and, if asked for, its deviation, as [2, output]."""
        self._query[:-1], self._query[-1] = x, with_deviation
        with jax.enable_x64(True):
            return np.asarray(self._programs.predict(self._query, self._arrays)[1])

    def _hold(self, state: State, slots: int) -> None:
        with jax.enable_x64(True):
            state = state if len(state.active) >= slots else with_capacity(state, slots)
            inputs, capacity = state.centers.shape
            tree = jax.tree.map(np.asarray, self.config), self.config.prepare(state)
            programs = _programs(Layout.of(tree))
            arrays = programs.pack(tree)
        self._programs, self._arrays, self._capacity = programs, arrays, capacity
        self._state = None
        length = min(online.block_rows(state), LONGEST_BLOCK)
        self._block = np.zeros((length + 1, inputs + state.targets.shift.size + 1))
        self._query = np.zeros(inputs + 1)


@final
class _Programs:
    """The compiled functions for one shape of model. The last row or value of each request holds options."""

    def __init__(self, layout: Layout) -> None:
        def learn(block: Array, arrays: list[Array]) -> tuple[list[Array], Array]:
            config, state = layout.unpack(arrays)
            inputs, rows, (count, most_units) = len(state.centers), block[:-1], block[-1, :2]
            samples = rows[:, :inputs], rows[:, inputs:-1], rows[:, -1].astype(state.mass.dtype)

            def stop(state: State, full: Array) -> Array:
                # The last doubling is kept for new regions.
                slots = len(state.active)
                asked = state, 2 * slots < most_units
                return lax.cond(full & (slots < most_units), needs_room, lambda *_: jnp.array(False), *asked)

            state, info, learnt, room = online.learn_rows(config, state, *samples, count, stop)
            status = jnp.stack([learnt, info.full.any(), info.diverged.any(), room])
            return layout.pack((config, state)), status

        def predict(query: Array, arrays: list[Array]) -> tuple[None, Array]:
            state, x = layout.unpack(arrays)[1], query[:-1]
            mean = prediction.predict(state, x)
            deviation = lax.cond(query[-1] > 0, lambda: prediction.deviation(state, x), lambda: 0 * mean)
            return None, jnp.stack([mean, deviation])

        self.learn, self.predict = jit_for_latency(learn), jit_for_latency(predict)
        self.pack = jax.jit(layout.pack)
        self.unpack = jax.jit(lambda *arrays: layout.unpack(arrays))


_programs = functools.cache(_Programs)
