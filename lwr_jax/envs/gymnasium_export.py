"""A task as a Gymnasium environment. This imports Gymnasium."""

from typing import Any

import gymnasium
import jax
import numpy as np
from PIL import Image, ImageDraw

from lwr_jax.envs.base import Environment
from lwr_jax.envs.boundary import checked_action
from lwr_jax.envs.types import Box
from lwr_jax.envs.views import Scene
from lwr_jax.errors import UsageError

PIXELS, MARGIN = 480, 0.04


class TaskEnv(gymnasium.Env):
    """`info["is_success"]` says whether an episode that has ended was a success."""

    def __init__(self, task: Environment, render_mode: str | None = None) -> None:
        observations, actions = task.spaces
        self.task, self.render_mode, self.observation_space = task, render_mode, _space(observations)
        self.action_space = (
            _space(actions) if isinstance(actions, Box) else gymnasium.spaces.Discrete(actions)
        )
        traced = jax.tree.map(lambda value: value, task)  # Its array settings become JAX arrays.

        def start(seed: Any) -> Any:
            reset_key, key = jax.random.split(jax.random.key(seed))
            return *traced.reset(reset_key), jax.random.key_data(key)

        def advance(state: Any, action: Any, key: Any, steps: Any) -> Any:
            key = jax.random.fold_in(jax.random.wrap_key_data(key), steps)
            return traced.step(state, checked_action(action, actions), key)

        self._start, self._advance, self._steps = jax.jit(start), jax.jit(advance), 0
        self._state, _, self._key = self._start(np.uint32(0))
        self._begun = False
        self.metadata = {"render_modes": ["rgb_array"] if self._scene() else [], "render_fps": 8}
        if render_mode not in (None, *self.metadata["render_modes"]):
            allowed = "None or 'rgb_array'" if self._scene() else "None, since the task has no scene"
            raise UsageError(f"render_mode must be {allowed}; got {render_mode!r}")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Begin an episode. Its randomness follows from `seed`, as in Gymnasium."""
        super().reset(seed=seed)
        self._state, observation, self._key = self._start(self.np_random.integers(2**32, dtype=np.uint32))
        self._steps, self._begun = 0, True
        return np.array(observation, np.float32), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """The observation, reward, whether it terminated or was truncated, and `info`."""
        if not self._begun:
            raise gymnasium.error.ResetNeeded("call reset before step")
        if isinstance(self.action_space, gymnasium.spaces.Discrete) and not 0 <= action < self.action_space.n:
            raise UsageError(f"the action must be from 0 to {int(self.action_space.n) - 1}; got {action}")
        self._state, outcome = self._advance(self._state, np.asarray(action), self._key, self._steps)
        self._steps += 1
        terminated, truncated = (
            bool(outcome.terminated),
            bool(outcome.truncated) or self._steps >= self.task.max_steps,
        )
        info = {"is_success": bool(outcome.success)} if terminated or truncated else {}
        return np.array(outcome.observation, np.float32), float(outcome.reward), terminated, truncated, info

    def render(self) -> Any:
        """With `render_mode="rgb_array"`, the scene from above as bytes [row, column, 3]."""
        scene = self._scene() if self.render_mode else None
        return scene and _picture(scene)

    def _scene(self) -> Scene | None:
        return self.task.report_scene(jax.tree.map(lambda leaf: leaf[None], self._state))


def _space(box: Box) -> gymnasium.spaces.Box:
    return gymnasium.spaces.Box(np.array(box.low, np.float32), np.array(box.high, np.float32))


def _picture(scene: Scene) -> np.ndarray:
    middle, side = (scene.floor.min(0) + scene.floor.max(0)) / 2, np.ptp(scene.floor, axis=0).max()
    image = Image.new("RGB", (PIXELS, PIXELS), "lightgrey")
    for outline, fill, edge in ((scene.floor, "white", "black"), (scene.bodies[-1], "lightblue", "navy")):
        points = PIXELS * (0.5 + (1 - 2 * MARGIN) * (outline - middle) / side * [1, -1])
        ImageDraw.Draw(image).polygon(points.ravel().tolist(), fill, edge)
    return np.array(image)
