"""Copies of a simulator that are stepped together, each with its own episodes. This imports Gymnasium."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium
import numpy as np

from lwr_jax.envs.types import Outcome


class _Copy(gymnasium.Wrapper):
    """Takes a task's actions, keeps the step limit, judges success, and stands still between episodes."""

    def __init__(self, world: gymnasium.Env, max_steps: int) -> None:
        super().__init__(world)
        self.max_steps, self.threshold = max_steps, getattr(world.unwrapped.spec, "reward_threshold", None)
        self.running, self.success, self.steps, self.total = False, False, 0, 0.0
        self.observation = np.zeros(world.observation_space.shape or (), world.observation_space.dtype)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.running, self.steps, self.total = True, 0, 0.0
        return self.env.reset(seed=seed)[0], {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self.running:
            return self.observation, 0.0, False, False, {}
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.steps, self.total = self.steps + 1, self.total + float(reward)
        if terminated or (truncated := truncated or self.steps >= self.max_steps):
            judged = terminated if self.threshold is None else self.total >= self.threshold
            self.running, self.success = False, bool(info.get("is_success", info.get("success", judged)))
        # The vector environment is never told of an ending, so it resets nothing by itself.
        self.terminated, self.truncated = terminated, truncated
        return observation, reward, False, False, {}


class Simulation:
    """A vector environment of `count` copies. Close it, or use `contextlib.closing`."""

    def __init__(self, make: Callable[[], gymnasium.Env], count: int, max_steps: int) -> None:
        self._copies = [_Copy(make(), max_steps) for _ in range(count)]
        self._vector = gymnasium.vector.SyncVectorEnv([_returning(copy) for copy in self._copies], copy=False)

    def reset(self, copies: Iterable[int], seeds: Sequence[int]) -> np.ndarray:
        """Begin an episode in each of `copies`. Returns their observations [copy, observation]."""
        return np.array(
            [self._copies[copy].reset(seed=int(seed))[0] for copy, seed in zip(copies, seeds, strict=True)]
        )

    def step(self, actions: np.ndarray) -> Outcome:
        """One step of the copies whose episodes are under way. All arrays have a row for every copy."""
        space, running = self._vector.action_space, [copy.running for copy in self._copies]
        if isinstance(space, gymnasium.spaces.Box):
            actions = np.clip(actions.reshape(space.shape), space.low, space.high).astype(space.dtype)
        else:
            actions = actions + space.start  # type: ignore[attr-defined]
        observations: np.ndarray
        observations, rewards, *_ = self._vector.step(actions)
        endings = np.zeros((3, len(running)), bool)
        for index, copy in enumerate(self._copies):
            if running[index] and not copy.running:
                endings[:, index] = copy.terminated, copy.truncated, copy.success
        return Outcome(observations, rewards, *endings)  # type: ignore[arg-type]

    def close(self) -> None:
        """Release the copies."""
        self._vector.close()


def _returning(copy: _Copy) -> Callable[[], gymnasium.Env]:
    return lambda: copy
