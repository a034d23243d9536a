"""`lwr_jax.sweep`: train many seeds and settings, and keep the results."""

import contextlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment
from lwr_jax.errors import RunFolderError
from lwr_jax.sweeps.design import Plan, make_plan
from lwr_jax.sweeps.engine.blocks import make_groups
from lwr_jax.sweeps.engine.capacity import check_disk, check_memory
from lwr_jax.sweeps.engine.devices import gather
from lwr_jax.sweeps.engine.execution import Execution
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results
from lwr_jax.sweeps.run import Run, load
from lwr_jax.sweeps.storage.checkpoints import Checkpoints
from lwr_jax.sweeps.storage.folder import RunFolder, describe_machine

Location = str | os.PathLike[str]


def sweep(
    task: str | Environment,
    agent: str | Agent | None = None,
    *,
    seeds: int | None = None,
    first_seed: int | None = None,
    episodes: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    start: Run | Location | None = None,
    evaluation_episodes: int | None = None,
    dtype: Any = None,
    progress: bool = False,
) -> Run:
    """Train an agent on a task for every seed and setting, then evaluate each frozen policy.

    Args:
        task, agent: names from `lwr-jax list`, or objects. The default agent is the task's first.
        seeds, first_seed: seeds `first_seed` (0) onward, `seeds` (32) of them, the same for each setting.
        episodes: training episodes a seed; by default the task's.
        settings: values for the task's and agent's settings. Lists make a grid.
        out: a run folder to keep checkpoints and results in. The same call resumes it.
        start: a run, or its folder, whose trained agents go on learning. Its seeds and settings carry over.
        evaluation_episodes: frozen episodes a seed; by default the task's.
        dtype: float32 or float64; by default JAX's.
        progress: show a progress bar on standard error.
    """
    earlier = start if start is None or isinstance(start, Run) else load(start)
    plan = make_plan(
        task,
        agent,
        seeds=seeds,
        first_seed=first_seed,
        episodes=episodes,
        settings=settings,
        evaluation_episodes=evaluation_episodes,
        dtype=dtype,
        start=earlier.plan if earlier else None,
    )
    return carry_out(plan, earlier, out, progress)


def carry_out(plan: Plan, earlier: Run | None, out: Location | None, progress: bool) -> Run:
    request = plan.request
    groups = make_groups(request, plan.setups)
    inherited = earlier.learners_for(groups, plan.parents) if earlier else None
    check_memory(request, groups, keeps_states=out is None)
    results = Results(request)
    if out is None:
        if jax.process_count() > 1:
            raise RunFolderError("a sweep over several processes needs a run folder that they all can see")
        timing = Execution(request, results, None, inherited).run(groups, progress)
        run = Run(request, results, [describe_machine()], None, plan.setups)
    else:
        folder = RunFolder(out)
        if not folder.exists:
            check_disk(request, groups, folder.path, results.finished)
        with _claimed(folder, request):
            checkpoints = Checkpoints(folder, request, results)
            checkpoints.absorb_finished()
            checkpoints.absorb_partial()
            check_disk(request, groups, folder.path, results.finished)
            if jax.process_index() == 0 and not results.finished.all():
                folder.record_machine(request)
            timing = Execution(request, results, checkpoints, inherited).run(groups, progress)
            # Other processes may be hours behind, longer than a collective would wait.
            while not results.finished.all():
                time.sleep(0.5)
                checkpoints.absorb_finished()
        run = Run(request, results, folder.manifest()[1], folder.path, plan.setups)
    run.timing = timing
    return run


@contextlib.contextmanager
def _claimed(folder: RunFolder, request: Request) -> Iterator[None]:
    """The first process holds the folder for all. If it cannot, the others stop too."""
    leader, refused = jax.process_index() == 0, -1
    token = int(request.digest[:7], 16)
    with contextlib.ExitStack() as stack:
        try:
            if leader:
                stack.enter_context(folder.claim(request))
        except RunFolderError:
            gather(refused)
            raise
        if (gather(token) != token).any():
            raise RunFolderError(f"another process was refused {folder.path}, or runs a different command")
        if not gather(folder.exists).all():
            raise RunFolderError(f"not every process can see {folder.path}; use a shared file system")
        yield
        gather(0)
        if leader:
            folder.remove_partial_files()
