"""True online TD(λ) (van Seijen and Sutton 2014), for any value that is linear in its weights."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.agents.values.base import Lesson
from lwr_jax.loops import with_row


def true_online(
    weights: Array, trace: Array, gradient: Array, lesson: Lesson, alpha: Array | float, trace_decay: float
) -> tuple[Array, Array]:
    """New weights and dutch trace. `gradient` is that of the lesson's output, shaped like `weights`."""
    trace = lesson.discount * trace_decay * trace
    trace = trace + (1 - alpha * (trace * gradient).sum()) * gradient
    drift = (weights * gradient).sum() - lesson.expected
    return weights + alpha * ((lesson.target - lesson.expected) * trace - drift * gradient), trace


class RecentSteps(NamedTuple):
    """`true_online` for features that are 0 or 1, at a cost that does not grow with the number of weights.

    The trace is a sum over the last steps' features, so it is one factor for each. What a step is owed
    builds up here, and reaches the weights when the step leaves the ring.
    """

    codes: Array  # [active feature, slot]
    outputs: Array  # [slot]
    owed: Array  # [slot] to each of the step's weights
    oldest: Array  # [] the slot to use next

    @staticmethod
    def empty(active: int, slots: int) -> "RecentSteps":
        """A ring of `slots` steps, each with `active` features that are 1."""
        codes = jnp.zeros((active, slots), jnp.int32)
        return RecentSteps(codes, codes[0], jnp.zeros(slots), jnp.int32(0))

    def owed_to(self, code: Array, outputs: int) -> Array:
        """What the weights still lack of each output's value at `code`."""
        own = self.outputs[None] == jnp.arange(outputs)[:, None]
        return jnp.where(own, (self.owed * self._overlap(code))[None], 0).sum(-1)

    def learn(
        self, trace: Array, lesson: Lesson, settled: Array, alpha: float, trace_decay: float
    ) -> tuple["RecentSteps", Array, tuple[Array, Array, Array]]:
        """The new ring and `trace` [slot], and the output, code and amount now due to the weights.

        `settled` is the lesson's value by the weights alone.
        """
        overlap = jnp.where(self.outputs == lesson.output, self._overlap(lesson.code), 0)
        newest = jnp.arange(len(self.owed)) == self.oldest
        trace = jnp.where(newest, 0, lesson.discount * trace_decay * trace)
        trace = jnp.where(newest, 1 - alpha * (trace * overlap).sum(), trace)
        drift = settled + (self.owed * overlap).sum() - lesson.expected
        owed = jnp.where(newest, -alpha * drift, self.owed)
        recent = RecentSteps(
            codes=lax.dynamic_update_index_in_dim(self.codes, lesson.code, self.oldest, 1),
            outputs=with_row(self.outputs, self.oldest, jnp.asarray(lesson.output, jnp.int32)),
            owed=owed + alpha * (lesson.target - lesson.expected) * trace,
            oldest=(self.oldest + 1) % len(self.owed),
        )
        return recent, trace, (self.outputs[self.oldest], self.codes[:, self.oldest], self.owed[self.oldest])

    def _overlap(self, code: Array) -> Array:
        """The dot product of each slot's features with those of `code`."""
        return jnp.asarray(
            sum((row == entry).astype(self.owed.dtype) for row, entry in zip(self.codes, code, strict=True))
        )
