"""The actor-critic of Ikeya and Osana (section 2, steps 1–7)."""

from typing import ClassVar, final

import jax.numpy as jnp
from jax import Array

from lwr_jax import kfm
from lwr_jax.agents.kfm.base import KfmActorCritic, KfmState, Noise
from lwr_jax.config import setting
from lwr_jax.envs.parking import DISTANCES, as_taken

ACTIONS = 2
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


@final
class PaperKfm(KfmActorCritic, tag="paper-kfm"):
    """Patterns are (observation, action). The TD error writes each into the map, or pushes the map away."""

    pictured: ClassVar[dict[str, int]] = {"distance to the mouth": 0, "steering": -1}

    memory: kfm.Config = setting(MEMORY, "the actor's map")
    distance_scale: float = setting(0.1, "factor on the 16 distances in a pattern", positive=True)
    previous_scale: float = setting(0.2, "factor on the previous motion and steering", low=0)
    action_scale: float = setting(0.3, "factor on the action", positive=True)
    steering_noise: float = setting(1.0, "first standard deviation of the steering's noise", low=0)
    flip: float = setting(0.05, "first chance of reversing the motion", low=0, high=1)
    final_exploration: float = setting(0.15, "share of both that is left in the end", low=0, high=1)
    exploration_episodes: float = setting(4000.0, "episodes over which they fall, linearly", positive=True)

    def greedy(self, state: KfmState, observation: Array) -> Array:
        return as_taken(self._recall(state.memory, observation))

    def finish(self, state: KfmState) -> KfmState:
        return state._replace(experience=state.experience + 1)

    def _empty(self, key: Array) -> tuple[kfm.State, Array]:
        return kfm.init(key, self.memory, DISTANCES + 2 * ACTIONS), jnp.zeros(())

    def _pattern(self, observation: Array, action: Array) -> Array:
        distances, previous = observation[:DISTANCES], observation[DISTANCES:]
        return jnp.concatenate(
            [self.distance_scale * distances, self.previous_scale * previous, self.action_scale * action]
        )

    def _recall(self, memory: kfm.State, observation: Array) -> Array:
        """Step 2. As in the paper, the zeros in X = (s, 0) are compared like any other component."""
        winners = kfm.compete(self.memory, memory, self._pattern(observation, jnp.zeros(ACTIONS)))
        return kfm.blend(memory.weights[-ACTIONS:], winners) / self.action_scale

    def _choose(self, state: KfmState, observation: Array, noise: Noise) -> tuple[Array, Array]:
        elapsed = jnp.minimum(state.experience / self.exploration_episodes, 1)
        exploration = 1 - (1 - self.final_exploration) * elapsed
        motion, steering = self._recall(state.memory, observation)
        forward = (motion > 0) != (noise.motion < exploration * self.flip)
        steering = steering + exploration * self.steering_noise * noise.steering
        action = as_taken(jnp.stack([forward.astype(steering.dtype), steering]))
        return self._pattern(observation, action), action

    def _reinforce(self, state: KfmState, error: Array) -> KfmState:
        memory, info = kfm.write(self.memory, state.memory, state.choice, error)
        return state._replace(memory=memory, turned_away=state.turned_away + info.full.astype(jnp.int32))
