"""A finished sweep."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax.agents.base import Agent
from lwr_jax.config import Allowed
from lwr_jax.envs.base import Environment
from lwr_jax.errors import RunFolderError, UsageError
from lwr_jax.sweeps.design import Plan, episode_count, preset_of
from lwr_jax.sweeps.engine.arrays import Arrays, rows, under, unpack
from lwr_jax.sweeps.engine.blocks import Block, Group, make_groups
from lwr_jax.sweeps.engine.devices import worker_count
from lwr_jax.sweeps.engine.programs import shapes_for
from lwr_jax.sweeps.engine.workers import compile_all, run_blocks
from lwr_jax.sweeps.request import Request, decode
from lwr_jax.sweeps.results import Results, empty_episodes
from lwr_jax.sweeps.settings import Setup, changed
from lwr_jax.sweeps.storage.checkpoints import Checkpoints
from lwr_jax.sweeps.storage.folder import RunFolder
from lwr_jax.sweeps.training import Episode

OBSERVATIONS_AT_ONCE = 512


class Run:
    """The results of a sweep. Arrays are NumPy, indexed [setting, seed, episode].

    Attributes:
        steps, returns, successes: of each training episode.
        evaluation: the same three, for the frozen greedy policy on fresh starts.
        diverged: [setting, seed], whether the agent's state or its returns became NaN or infinite.
        settings: for each setting, the values that were named in the sweep.
        seeds: the seed numbers along the seed axis.
        timing: seconds spent on compile, training and evaluation; empty for a loaded run.
        request: everything that determines the results.
        machines: library versions and devices of the machines that computed them.
        folder: where the run is kept, if anywhere.
    """

    def __init__(
        self,
        request: Request,
        results: Results,
        machines: list[dict[str, Any]],
        folder: Path | None,
        setups: list[Setup] | None = None,
    ) -> None:
        self.request, self.machines, self.folder = request, machines, folder
        self._results, self._setups = results, setups
        self.steps, self.returns, self.successes = self._by_setting(results.training)
        self.evaluation = self._by_setting(results.evaluation)
        self.diverged = results.diverged.reshape(-1, request.seeds)
        self.settings = request.settings
        self.seeds = request.first_seed + np.arange(request.seeds)
        self.timing: dict[str, float] = {}

    def __repr__(self) -> str:
        settings, seeds, episodes = self.steps.shape
        return f"Run({self.request.task!r}, {self.request.agent!r}, {settings=}, {seeds=}, {episodes=})"

    def _by_setting(self, episodes: Episode) -> Episode:
        shape = (len(self.request.setups), self.request.seeds, episodes.steps.shape[1])
        return Episode(*(column.reshape(shape) for column in episodes))

    @property
    def plan(self) -> Plan:
        """Rebuilt when first needed, so that a run's arrays open without the user's own classes."""
        if self._setups is None:
            self._setups = [decode(setup) for setup in self.request.setups]
        return Plan(self.request, self._setups, list(range(len(self._setups))))

    @property
    def can_rebuild(self) -> bool:
        """Whether the task's and the agent's classes are at hand, which policies need."""
        try:
            return bool(self.plan.setups)
        except UsageError:
            return False

    @property
    def tasks(self) -> list[Environment]:
        return [setup.task for setup in self.plan.setups]

    @property
    def agents(self) -> list[Agent]:
        return [setup.agent for setup in self.plan.setups]

    def state(self, seed: int = 0, setting: int = 0) -> Any:
        """The trained agent's state. `seed` and `setting` are indices along those axes."""
        settings, seeds = self.diverged.shape
        seed = Allowed(-seeds, seeds - 1).convert("seed, an index along the seed axis,", int, seed) % seeds
        setting = Allowed(-settings, settings - 1).convert("setting", int, setting) % settings
        shapes = shapes_for(jax.tree.structure(self.plan.setups[setting]), self.request.dtype)
        arrays = rows(self._results.learners(np.array([setting * seeds + seed])), 0)
        with jax.enable_x64(self.request.dtype == "float64"):
            return unpack(jax.device_put(arrays), shapes.progress.learner, "learner")

    def policy(self, seed: int = 0, setting: int = 0) -> Callable[[Any], Any]:
        """The frozen greedy policy: observation [..., n] to action, as NumPy."""
        state, setup, dtype = self.state(seed, setting), self.plan.setups[setting], self.request.dtype
        size = len(setup.task.spaces.observations.low)
        with jax.enable_x64(dtype == "float64"):
            agent = jax.device_put(setup.agent)

        def act(observation: Any) -> Any:
            traced = isinstance(observation, jax.core.Tracer)
            observation = observation.astype(dtype) if traced else np.asarray(observation, dtype)
            if observation.shape[-1:] != (size,):
                raise UsageError(f"an observation must have shape (..., {size}); got {observation.shape}")
            if not (traced or np.isfinite(observation).all()):
                raise UsageError("an observation must be finite; got NaN or infinity")
            with jax.enable_x64(dtype == "float64"):
                action = _greedy(agent, state, observation)
            return action if traced else np.asarray(action)[()]

        return act

    def evaluate(
        self,
        task: str | Environment | None = None,
        settings: Mapping[str, Any] | None = None,
        episodes: int | None = None,
    ) -> Episode:
        """Score every frozen policy again: on more starts, or in another task. Nothing in the run changes."""
        setups = [s if task is None else s.replace(task=preset_of(task).task) for s in self.plan.setups]
        groups = make_groups(self.request, [changed(setup, settings or {}) for setup in setups])
        learners = self.learners_for(groups, self.plan.parents)
        default = self.request.evaluation_episodes or preset_of(setups[0].task).evaluation_episodes
        count = episode_count("episodes", episodes, default, 1)
        record = empty_episodes(self.request.jobs, count, self.request.dtype)

        def work(block: Block) -> Any:
            return block.evaluate(block.fill(learners(block.jobs)), record)

        compile_all([group.programs.evaluate for group in groups])
        everything = np.ones(self.request.jobs, bool)
        run_blocks([(g, jobs) for g in groups for jobs in g.split(everything, worker_count())], work)
        return self._by_setting(record)

    def learners_for(self, groups: list[Group], parents: list[int]) -> Callable[[np.ndarray], Arrays]:
        """A lookup of trained states for the jobs of `groups`, whose setting i is our `parents[i]`."""
        seeds, origin = self.request.seeds, np.array(parents)
        for group in groups:
            for parent in np.unique(origin[group.settings]):
                stored = shapes_for(jax.tree.structure(self.plan.setups[parent]), self.request.dtype)
                have, need = (under(shapes.packed, "learner") for shapes in (stored, group.shapes))
                for name in have | need:
                    old, new = (getattr(side.get(name), "shape", None) for side in (have, need))
                    if old != new:
                        raise UsageError(f"the trained agents do not fit: {name} has shape {old}, not {new}")
        return lambda jobs: self._results.learners(origin[jobs // seeds] * seeds + jobs % seeds)


@jax.jit
def _greedy(agent: Agent, state: Any, observation: Array) -> Array:
    if observation.ndim == 1:
        return agent.greedy(state, observation)
    flat = observation.reshape(-1, observation.shape[-1])
    actions = lax.map(functools.partial(agent.greedy, state), flat, batch_size=OBSERVATIONS_AT_ONCE)
    return jnp.reshape(actions, observation.shape[:-1] + actions.shape[1:])


def load(path: str | os.PathLike[str]) -> Run:
    """Open a finished run. Every file's checksums are verified; agents' states are read again on demand."""
    folder = RunFolder(path)
    request, machines = folder.manifest()
    results = Results(request)
    Checkpoints(folder, request, results).absorb_finished()
    if not results.finished.all():
        raise RunFolderError(
            f"{folder.path} is unfinished: {results.finished.sum():,} of {request.jobs:,} seeds are done; "
            "repeat the sweep's command to resume it"
        )
    return Run(request, results, machines, folder.path)
