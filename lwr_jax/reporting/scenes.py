"""Episodes before and after learning, for a task that can be seen from above."""

from typing import Any, NamedTuple

import jax
import numpy as np

from lwr_jax.envs.base import Environment
from lwr_jax.envs.views import Scene
from lwr_jax.sweeps.draws import INITIAL_STREAM, stream_key
from lwr_jax.sweeps.rollout import rollouts
from lwr_jax.sweeps.run import Run

STARTS = 4


class Take(NamedTuple):
    """One frozen episode."""

    scene: Scene
    success: bool


def takes(run: Run, state: Any, setting: int = 0) -> list[Take]:
    """Frozen episodes of the agent's `state` from a few distinct starts. Empty if the task has no scene."""
    task, keys = run.tasks[setting], jax.random.split(jax.random.key(0), STARTS)
    found: list[Take] = []
    if type(task).report_scene is Environment.report_scene:
        return found
    for episode in rollouts(task, run.agents[setting], state, keys):
        scene = task.report_scene(episode.states)
        if scene and not any(np.array_equal(scene.track, other.scene.track) for other in found):
            found.append(Take(scene, episode.success))
    return found


def untrained_state(run: Run, seed: int, setting: int = 0) -> Any:
    """The state that the agent of the seed with index `seed` began with."""
    agent, spaces = run.agents[setting], run.tasks[setting].spaces
    with jax.enable_x64(run.request.dtype == "float64"):
        return jax.jit(lambda key: agent.init(key, spaces))(stream_key(run.seeds[seed], INITIAL_STREAM))
