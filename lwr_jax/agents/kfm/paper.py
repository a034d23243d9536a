"""The actor-critic of Ikeya and Osana (section 2, steps 1–7)."""

from typing import Any, NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax import kfm
from lwr_jax._xla.elementwise import read_ahead
from lwr_jax.agents.kfm.base import KfmActorCritic, KfmState
from lwr_jax.config import setting
from lwr_jax.kfm.memory import squared_distances

MEMORY = kfm.Config(
    rows=40,
    columns=40,
    tolerance=0.05,
    threshold=0.83,
    fixed_only=False,
    write_radius=0.05,
    passes=5,
    write_rate=0.6,
    semi_fixing=6.0,
)


class Choice(NamedTuple):
    """A pattern that is about to be written."""

    seen: Array  # [component] the state
    action: Array  # [action] scaled
    distances: Array | None  # [neuron] squared, from `seen` alone; if None, they are found at the write


@final
class PaperKfm(KfmActorCritic, tag="paper-kfm"):
    """The TD error writes each (state, action) pattern into the map, or pushes the map away from it."""

    memory: kfm.Config = setting(MEMORY, "the actor's map")
    action_scale: float = setting(0.3, "factor on the action in a pattern", positive=True)
    final_exploration: float = setting(0.15, "share of the noise that is left in the end", low=0, high=1)
    exploration_episodes: float = setting(4000.0, "episodes over which it falls, linearly", positive=True)

    def finish(self, state: KfmState) -> KfmState:
        return state._replace(experience=state.experience + 1)

    def _no_experience(self) -> Array:
        return jnp.zeros(())

    def _recall(self, memory: kfm.State, seen: Array) -> kfm.Recall:
        """Step 2. As in the paper, the zeros in X = (s, 0) are compared like any other component."""
        winners = kfm.compete(self.memory, memory, jnp.pad(seen, (0, len(memory.weights) - len(seen))))
        return kfm.Recall(kfm.blend(memory.weights[len(seen) :], winners) / self.action_scale, winners)

    def _choose(self, state: KfmState, seen: Array, noise: Any) -> tuple[Choice, Array]:
        elapsed = jnp.minimum(state.experience / self.exploration_episodes, 1)
        exploration = 1 - (1 - self.final_exploration) * elapsed
        code, _ = self.coding.explore(self._recall(state.memory, seen).pattern, exploration, noise)
        distances = read_ahead(squared_distances(state.memory.weights[: len(seen)], seen))
        return Choice(seen, self.action_scale * code, distances), code

    def _reinforce(self, state: KfmState, error: Array, ready: Array | bool) -> KfmState:
        seen, action, distances = state.choice
        if distances is not None:
            distances += squared_distances(state.memory.weights[len(seen) :], action)
        memory, info = kfm.write(self.memory, state.memory, jnp.concatenate([seen, action]), error, distances)
        return state._replace(memory=memory, turned_away=state.turned_away + info.full.astype(jnp.int32))
