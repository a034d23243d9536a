"""`sweep`, `train` and `load`, which join the presets' names to the machinery of `lwr_jax.sweeps`."""

from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError
from lwr_jax.files import Location
from lwr_jax.presets import preset_of
from lwr_jax.sweeps import pure
from lwr_jax.sweeps.design import Agents, Settings, episode_count, make_design
from lwr_jax.sweeps.importing import as_task
from lwr_jax.sweeps.points import agent_name
from lwr_jax.sweeps.pure import TrainingLog
from lwr_jax.sweeps.run import Run, open_run
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.sweep import carry_out


def sweep(
    task: str | Environment | Callable[[], Any],
    agent: Agents = None,
    *,
    seeds: int | None = None,
    first_seed: int | None = None,
    episodes: int | None = None,
    settings: Settings = None,
    out: Location | None = None,
    start: Run | Location | None = None,
    evaluation_episodes: int | None = None,
    evaluate_every: int | None = None,
    dtype: Any = None,
    progress: bool = False,
) -> Run:
    """Train an agent on a task for every seed and setting, then evaluate each frozen policy.

    Args:
        task: a name from `lwr-jax list`, `gymnasium:ID`, `gymnax:ID`, `module:Class`, an object, or a
            function that makes a Gymnasium environment.
        agent: a name, `module:Class` or an object, or a list of them. The default is the task's first.
        seeds: how many (32), the same for each setting. Raising it adds seeds to a run folder.
        first_seed: the first one's number (0).
        episodes: training episodes a seed; by default the task's.
        settings: values for the task's and agent's settings. In a dict, lists make a grid. A list of dicts
            gives the points one by one, as for a random search.
        out: a run folder to keep checkpoints and results in. The same call resumes it.
        start: a run, or its folder, whose trained agents go on learning. Its seeds and settings carry over.
        evaluation_episodes: frozen episodes a seed; by default the task's.
        evaluate_every: also score the frozen policy after every so many episodes, for `Run.curve`.
        dtype: float32 or float64; by default JAX's.
        progress: show a progress bar on standard error.

    Returns:
        The results, indexed [setting, seed, episode].
    """
    task = task if isinstance(task, str) else as_task(task)
    preset = preset_of(task)
    earlier = start if start is None or isinstance(start, Run) else load(start)
    design = make_design(
        preset,
        task,
        agent,
        seeds=seeds,
        first_seed=first_seed,
        episodes=episodes,
        settings=settings,
        evaluation_episodes=evaluation_episodes,
        evaluate_every=evaluate_every,
        dtype=dtype,
        start=earlier.design if earlier else None,
    )
    return carry_out(design, preset, preset_of, earlier, out, progress)


def train(
    task: str | Environment, agent: str | Agent | None, key: Array, episodes: int
) -> tuple[Any, TrainingLog]:
    """Train one agent, as a pure function that works under your own `jit` and `vmap`.

    Args:
        task, agent: names or objects, as for `sweep`. The float settings of objects may be traced.
        key: a random key. `jax.random.key(n)` gives the draws of a sweep's seed n.
        episodes: how many; it decides shapes, so it cannot be traced.

    Returns:
        The agent's state, and the `steps`, `returns` and `successes` [episode] of training.
    """
    preset = preset_of(task)
    setup = Setup(
        task=preset.task, agent=agent if isinstance(agent, Agent) else preset.agent(agent_name(preset, agent))
    )
    if isinstance(episodes, jax.core.Tracer):
        raise UsageError(
            "episodes decides the log's shape, so it cannot be traced; make it a static argument"
        )
    return pure.train(setup.validated(), key, episode_count("episodes", episodes, preset.episodes, 1))


def load(path: Location) -> Run:
    """Open the finished run in the folder `path`.

    Every file's checksums are verified. Agents' states are read again on demand, so keep the folder.
    """
    return open_run(path, preset_of)
