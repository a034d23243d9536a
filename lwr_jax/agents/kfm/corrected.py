"""A KFM actor whose neurons keep their states for good, but go on correcting their actions."""

from typing import Any, NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax import kfm
from lwr_jax.agents.kfm.base import KfmActorCritic, KfmState
from lwr_jax.config import setting
from lwr_jax.errors import UsageError
from lwr_jax.loops import when

# Stored actions may pass ±1, so that a blend can still reach a bound.
ACTION_LIMIT = 1.5
MEMORY = kfm.Config(
    rows=32, columns=32, similarity="kernel", tolerance=0.25, threshold=0.0, write_radius=0.15
)


class Choice(NamedTuple):
    pattern: Array  # [component] the state's features, and the code recalled for them
    winners: kfm.Winners
    deviation: Array  # [action] how far exploration strayed from what was expected
    novelty: Array  # [] 1 where the winners have no experience, falling to 0


@final
class CorrectedKfm(KfmActorCritic, tag="corrected-kfm"):
    """New states are stored, and the TD error moves the winners' actions along the exploration noise."""

    memory: kfm.Config = setting(MEMORY, "the actor's map")
    correction: float = setting(0.25, "first step size of the winners' actions", low=0)
    final_correction: float = setting(0.3, "share of it that experienced neurons keep", low=0, high=1)
    max_error: float = setting(2.0, "the actor clips the TD error to ± this", positive=True)
    final_exploration: float = setting(
        0.35, "share of the noise that experienced neurons keep", low=0, high=1
    )
    exploration_visits: float = setting(100.0, "visits that take a neuron halfway there", positive=True)

    def check(self) -> None:
        if self.memory.similarity != "kernel" or not self.memory.fixed_only:
            raise UsageError("this agent's memory needs similarity=kernel and fixed_only=true")

    def _no_experience(self) -> Array:
        return jnp.zeros(self.memory.rows * self.memory.columns)

    def _recall(self, memory: kfm.State, seen: Array) -> kfm.Recall:
        winners = kfm.compete(self.memory, memory._replace(weights=memory.weights[: len(seen)]), seen)
        return kfm.Recall(kfm.blend(memory.weights[len(seen) :], winners), winners)

    def _choose(self, state: KfmState, seen: Array, noise: Any) -> tuple[Choice, Array]:
        recalled, winners = self._recall(state.memory, seen)
        # Each region has its own schedule, so a changed task is explored while the familiar is left in peace.
        novelty = 1 / (1 + kfm.blend(state.experience, winners) / self.exploration_visits)
        code, deviation = self.coding.explore(recalled, _between(self.final_exploration, novelty), noise)
        return Choice(jnp.concatenate([seen, recalled]), winners, deviation, novelty), code

    def _reinforce(self, state: KfmState, error: Array, ready: Array | bool) -> KfmState:
        pattern, winners, deviation, novelty = state.choice
        rate = self.correction * _between(self.final_correction, novelty)
        change = rate * jnp.clip(error, -self.max_error, self.max_error) * deviation
        weights, first = state.memory.weights, len(pattern) - len(deviation)
        actions = jnp.clip(weights[first:] + jnp.outer(change, winners.shares), -ACTION_LIMIT, ACTION_LIMIT)
        memory = state.memory._replace(weights=weights.at[first:].set(actions))

        def store(before: tuple[kfm.State, Array]) -> tuple[kfm.State, Array]:
            memory, info = kfm.store(self.memory, before[0], pattern)
            return memory, before[1] + info.full.astype(jnp.int32)

        held = winners.similarity >= 1 - (self.memory.write_radius / self.memory.tolerance) ** 2
        memory, turned_away = when(ready & (~held | ~memory.fixed.any()), store, (memory, state.turned_away))
        experience = state.experience + ready * winners.shares
        return state._replace(memory=memory, experience=experience, turned_away=turned_away)


def _between(final: float, novelty: Array) -> Array:
    return final + (1 - final) * novelty
