"""A KFM actor whose neurons keep their states for good, but go on correcting their actions."""

from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax import kfm
from lwr_jax.agents.kfm.base import KfmActorCritic, KfmState
from lwr_jax.config import setting
from lwr_jax.errors import UsageError
from lwr_jax.loops import when, with_row

# A recalled code may pass ±1, so that its neighbours do not drag it from a bound.
ACTION_LIMIT = 1.5
QUEUE = 24  # most patterns that wait to be stored
MEMORY = kfm.Config(
    rows=32, columns=32, similarity="kernel", tolerance=0.25, threshold=0.0, write_radius=0.15
)


class Pending(NamedTuple):
    """New patterns. Storing one rewrites the whole map, which is too much for every step of a batch."""

    patterns: Array  # [QUEUE + 1, component]
    waiting: Array  # [] rows in use
    episodes: Array  # [] for which the first has waited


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

    def _nothing_pending(self, components: int) -> Pending:
        return Pending(jnp.zeros((QUEUE + 1, components)), jnp.int32(0), jnp.int32(0))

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
        first = len(pattern) - len(deviation)
        change = jnp.clip(pattern[first:] + change, -ACTION_LIMIT, ACTION_LIMIT) - pattern[first:]
        weights = state.memory.weights.at[first:].add(jnp.outer(change, winners.shares))

        held = winners.matched & (
            winners.similarity >= 1 - (self.memory.write_radius / self.memory.tolerance) ** 2
        )
        new, full, (patterns, waiting, patience) = ready & ~held, state.turned_away > 0, state.pending
        # The last row is scratch, so the write needs no condition.
        pending = Pending(
            with_row(patterns, waiting, pattern), jnp.minimum(waiting + (new & ~full), QUEUE), patience
        )
        return state._replace(
            memory=state.memory._replace(weights=weights),
            experience=state.experience + ready * winners.shares,
            turned_away=state.turned_away + (new & full),
            pending=pending,
        )

    def finish(self, state: KfmState) -> KfmState:
        pending = state.pending
        return state._replace(pending=pending._replace(episodes=pending.episodes + (pending.waiting > 0)))

    def plan_due(self, state: KfmState) -> Array:
        return super().plan_due(state) | (state.pending.waiting + state.pending.episodes >= QUEUE // 2)

    def plan(self, state: KfmState) -> KfmState:
        def store(i: Array, before: tuple[kfm.State, Array]) -> tuple[kfm.State, Array]:
            def remember(before: tuple[kfm.State, Array]) -> tuple[kfm.State, Array]:
                memory, info = kfm.store(self.memory, before[0], state.pending.patterns[i])
                return memory, before[1] + info.full

            return when(i < state.pending.waiting, remember, before)

        memory, turned_away = lax.fori_loop(0, QUEUE, store, (state.memory, state.turned_away))
        pending = jax.tree.map(jnp.zeros_like, state.pending)
        return super().plan(state._replace(memory=memory, turned_away=turned_away, pending=pending))


def _between(final: float, novelty: Array) -> Array:
    return final + (1 - final) * novelty
