"""A KFM actor whose neurons keep their states for good, but go on correcting their actions."""

from typing import ClassVar, NamedTuple, final

import jax.numpy as jnp
from jax import Array

from lwr_jax import kfm
from lwr_jax.agents.kfm.base import KfmActorCritic, KfmState, Noise, critic_setting, pose_features
from lwr_jax.agents.values import ValueFunction
from lwr_jax.config import setting
from lwr_jax.envs.parking import as_taken
from lwr_jax.errors import UsageError
from lwr_jax.loops import when

POSE, ACTIONS = 3, 2
# Stored actions may pass ±1, so that a blend can still reach full lock or be sure of its motion.
ACTION_LIMIT = 1.5
MEMORY = kfm.Config(
    rows=32, columns=32, similarity="kernel", tolerance=0.25, threshold=0.0, write_radius=0.15
)


class Choice(NamedTuple):
    pattern: Array  # [POSE + ACTIONS] the pose's features, and the motion and turn recalled for them
    winners: kfm.Winners
    deviation: Array  # [ACTIONS] how far exploration strayed from what was expected
    novelty: Array  # [] 1 where the winners have no experience, falling to 0


@final
class CorrectedKfm(KfmActorCritic, tag="corrected-kfm"):
    """Patterns are (pose, motion, turn). New poses are stored, and the TD error corrects winners' actions.

    The turn is motion × steering, the way the car swings. Unlike the steering it keeps its sign when the car
    changes direction in a manoeuvre, so neighbours can be blended.
    """

    pictured: ClassVar[dict[str, int]] = {"y of the pose": 1, "turn": -1}

    memory: kfm.Config = setting(MEMORY, "the actor's map")
    # Optimism draws the car to poses it has not tried.
    critic: ValueFunction = critic_setting(10.0)
    correction: float = setting(0.7, "first step size of the winners' actions", low=0)
    final_correction: float = setting(0.3, "share of it that experienced neurons keep", low=0, high=1)
    max_error: float = setting(2.0, "the actor clips the TD error to ± this", positive=True)
    steering_noise: float = setting(0.8, "first standard deviation of the steering's noise", low=0)
    flip: float = setting(0.1, "first least chance of either motion", low=0, high=0.5)
    final_exploration: float = setting(0.35, "share of both that experienced neurons keep", low=0, high=1)
    exploration_visits: float = setting(100.0, "visits that take a neuron halfway there", positive=True)

    def check(self) -> None:
        if self.memory.similarity != "kernel" or not self.memory.fixed_only:
            raise UsageError("this agent's memory needs similarity=kernel and fixed_only=true")

    def greedy(self, state: KfmState, observation: Array) -> Array:
        motion, turn = self._recall(state.memory, observation).pattern[POSE:]
        return _action(motion > 0, turn)

    def _empty(self, key: Array) -> tuple[kfm.State, Array]:
        memory = kfm.init(key, self.memory, POSE + ACTIONS)
        return memory, jnp.zeros_like(memory.plasticity)

    def _recall(self, memory: kfm.State, observation: Array) -> kfm.Recall:
        pose = pose_features(observation)
        winners = kfm.compete(self.memory, memory._replace(weights=memory.weights[:POSE]), pose)
        return kfm.Recall(jnp.concatenate([pose, kfm.blend(memory.weights[POSE:], winners)]), winners)

    def _choose(self, state: KfmState, observation: Array, noise: Noise) -> tuple[Choice, Array]:
        pattern, winners = self._recall(state.memory, observation)
        motion, turn = pattern[POSE:]
        # Each region has its own schedule, so a changed task is explored while the familiar is left in peace.
        novelty = 1 / (1 + kfm.blend(state.experience, winners) / self.exploration_visits)
        exploration = _between(self.final_exploration, novelty)
        chance = jnp.clip((1 + motion) / 2, exploration * self.flip, 1 - exploration * self.flip)
        forward = noise.motion < chance
        deviation = jnp.stack([2 * (forward.astype(chance.dtype) - chance), noise.steering])
        action = _action(forward, turn + exploration * self.steering_noise * noise.steering)
        return Choice(pattern, winners, deviation, novelty), action

    def _reinforce(self, state: KfmState, error: Array) -> KfmState:
        pattern, winners, deviation, novelty = state.choice
        rate = self.correction * _between(self.final_correction, novelty)
        change = rate * jnp.clip(error, -self.max_error, self.max_error) * deviation
        weights = state.memory.weights
        actions = jnp.clip(weights[POSE:] + change[:, None] * winners.shares, -ACTION_LIMIT, ACTION_LIMIT)
        memory = state.memory._replace(weights=weights.at[POSE:].set(actions))

        def store(before: tuple[kfm.State, Array]) -> tuple[kfm.State, Array]:
            memory, info = kfm.store(self.memory, before[0], pattern)
            return memory, before[1] + info.full.astype(jnp.int32)

        held = winners.similarity >= 1 - (self.memory.write_radius / self.memory.tolerance) ** 2
        memory, turned_away = when(~held | ~memory.fixed.any(), store, (memory, state.turned_away))
        return state._replace(
            memory=memory, experience=state.experience + winners.shares, turned_away=turned_away
        )


def _between(final: float, novelty: Array) -> Array:
    return final + (1 - final) * novelty


def _action(forward: Array, turn: Array) -> Array:
    return as_taken(jnp.stack([forward.astype(turn.dtype), jnp.where(forward, turn, -turn)]))
