"""`sweep` and `load`, which join the presets' names to the machinery of `lwr_jax.sweeps`."""

from typing import Any

from lwr_jax.envs.base import Environment
from lwr_jax.files import Location
from lwr_jax.presets import preset_of
from lwr_jax.sweeps.design import Agents, Settings, make_design
from lwr_jax.sweeps.run import Run, open_run
from lwr_jax.sweeps.sweep import carry_out


def sweep(
    task: str | Environment,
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
        task: a name from `lwr-jax list`, `gymnax:ID`, `module:Class`, or an object.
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


def load(path: Location) -> Run:
    """Open the finished run in the folder `path`.

    Every file's checksums are verified. Agents' states are read again on demand, so keep the folder.
    """
    return open_run(path, preset_of)
