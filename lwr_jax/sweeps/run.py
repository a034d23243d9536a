"""A finished sweep."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from lwr_jax.agents.base import Agent
from lwr_jax.config import Allowed
from lwr_jax.envs.base import Environment
from lwr_jax.errors import RunFolderError, UsageError
from lwr_jax.files import Location
from lwr_jax.sweeps.dataset import dataset
from lwr_jax.sweeps.design import Design, episode_count, recorded_design
from lwr_jax.sweeps.encoding import decode
from lwr_jax.sweeps.engine.arrays import Arrays, rows, unpack, within
from lwr_jax.sweeps.engine.blocks import Block, Group, make_groups
from lwr_jax.sweeps.engine.signature import Signature, signature_of
from lwr_jax.sweeps.engine.workers import run_blocks
from lwr_jax.sweeps.policy import frozen_policy
from lwr_jax.sweeps.preset import FindPreset
from lwr_jax.sweeps.progress import Episode
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results, empty_record
from lwr_jax.sweeps.storage.checkpoints import Checkpoints
from lwr_jax.sweeps.storage.folder import RunFolder
from lwr_jax.sweeps.storage.manifest import describe_machine


class Curve(NamedTuple):
    """The frozen policy as training went on: means over its episodes, [setting, seed, checkpoint]."""

    steps: np.ndarray
    returns: np.ndarray
    successes: np.ndarray
    episodes: np.ndarray  # [checkpoint] training episodes by then


class Run:
    """The results of a sweep. Arrays are NumPy, indexed [setting, seed, episode].

    Attributes:
        steps, returns, successes: of each training episode.
        evaluation: the same three, for the frozen greedy policy on fresh starts.
        curve: their means at each checkpoint of `evaluate_every`.
        metrics, evaluation_metrics: what the task logged of each episode, by name.
        diverged: [setting, seed], whether the agent's state or its returns became NaN or infinite.
        outside: [setting, seed], training steps whose observation was outside its box or NaN.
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
        folder: RunFolder | None,
        find_preset: FindPreset,
        design: Design | None = None,
        signatures: dict[Any, Signature] | None = None,
    ) -> None:
        self.request, self._results, self._find_preset = request, results, find_preset
        self._design, self._signatures = design, signatures or {}
        self.folder = folder.path if folder else None
        self.folder_id = folder.manifest.id if folder else None
        self.machines = folder.manifest.machines if folder else [describe_machine()]
        columns = self._by_setting(results.columns)
        self.steps, self.returns, self.successes = _totals(within(columns, "training"))
        self.evaluation, self._earlier = (
            _totals(within(columns, name)) for name in ("evaluation", "earlier")
        )
        self.curve = Curve(**within(columns, "curve"), episodes=np.array(request.checkpoints, int))
        self.metrics = within(columns, "training.metrics")
        self.evaluation_metrics = within(columns, "evaluation.metrics")
        self.diverged, self.outside = columns["diverged"], columns["outside"]
        self.settings, self.seeds = request.settings, np.array(request.seed_numbers)
        self.timing: dict[str, float] = {}

    def __repr__(self) -> str:
        settings, seeds, episodes = self.steps.shape
        return f"Run({self.request.task!r}, {self.request.agent!r}, {settings=}, {seeds=}, {episodes=})"

    @functools.cached_property
    def history(self) -> Episode:
        """The training episodes of this run, after those of the runs that it goes on from."""
        pairs = zip(self._earlier, (self.steps, self.returns, self.successes), strict=True)
        return Episode(*(np.concatenate(pair, -1) for pair in pairs))

    @property
    def design(self) -> Design:
        """Rebuilt when first needed, so that a run's arrays open without the user's own classes."""
        if self._design is None:
            setups = [decode(setup) for setup in self.request.setups]
            self._design = recorded_design(self._find_preset(setups[0].task), self.request, setups)
        return self._design

    @property
    def can_rebuild(self) -> bool:
        """Whether the task's and the agent's classes are at hand, and any simulator."""
        try:
            make = self.tasks[0].simulator_factory()
            if make:
                make().close()
            return True
        except UsageError:
            return False

    @property
    def tasks(self) -> list[Environment]:
        """The task of each setting."""
        return [point.setup.task for point in self.design.points]

    @property
    def agents(self) -> list[Agent]:
        """The agent of each setting."""
        return [point.setup.agent for point in self.design.points]

    def state(self, seed: int = 0, setting: int = 0) -> Any:
        """The trained agent's state, as a pytree. `seed` and `setting` are indices along those axes."""
        settings, seeds = self.diverged.shape
        seed = Allowed(-seeds, seeds - 1).convert("seed, an index along the seed axis,", int, seed) % seeds
        setting = Allowed(-settings, settings - 1).convert("setting", int, setting) % settings
        signature, stored = (
            self._signature(setting),
            self._results.learners(np.array([setting * seeds + seed])),
        )
        with jax.enable_x64(self.request.dtype == "float64"):
            arrays = jax.device_put(rows(signature.fitted(stored), 0))
            return unpack(arrays, signature.progress.learner, "learner")

    def policy(self, seed: int = 0, setting: int = 0) -> Callable[[Any], Any]:
        """The frozen greedy policy: observation [..., n] to action, as NumPy."""
        state, setup = self.state(seed, setting), self.design.points[setting].setup
        return frozen_policy(
            setup.agent, state, setup.task.spaces, self.request.dtype, self._signature(setting).code
        )

    def median_seed(self, setting: int = 0) -> int:
        """The index of the seed of median return: frozen, if it was evaluated. Diverged seeds come last."""
        returns = (self.evaluation.returns if self.evaluation.returns.size else self.returns)[setting].sum(-1)
        sound = np.flatnonzero(~self.diverged[setting] | self.diverged[setting].all())
        return int(sound[np.argsort(returns[sound])[len(sound) // 2]])

    def evaluate(
        self,
        task: str | Environment | None = None,
        settings: Mapping[str, Any] | None = None,
        episodes: int | None = None,
    ) -> Episode:
        """Score every frozen policy again. Nothing in the run changes.

        Args:
            task: another task to score them in, by name or as an object.
            settings: one value for each setting to change.
            episodes: frozen episodes a seed; by default as many as the run had.

        Returns:
            Steps, returns and successes, each [setting, seed, episode].
        """
        preset = self._find_preset(self.tasks[0] if task is None else task)
        points = [point if task is None else point.in_task(preset.task) for point in self.design.points]
        groups = make_groups(
            self.request, [point.with_values(preset, settings or {}).setup for point in points]
        )
        learners = self.learners_for(groups, list(range(len(points))))
        count = episode_count(
            "episodes", episodes, self.request.evaluation_episodes or preset.evaluation_episodes, 1
        )
        logged = {name: value for group in groups for name, value in group.signature.logged.items()}
        record, everything = empty_record(logged, self.request.jobs, count), np.ones(self.request.jobs, bool)

        def work(block: Block) -> Any:
            return block.evaluate(block.fill(learners(block.jobs)), record, block.jobs)

        run_blocks([(g, jobs) for g in groups for jobs in g.split(everything)], work)
        return _totals(self._by_setting(record))

    def to_xarray(self) -> Any:
        """Every array as an `xarray.Dataset`, with the named settings as coordinates.

        It needs the `xarray` extra. `run.to_xarray()["returns"].to_dataframe()` gives a pandas table.
        """
        return dataset(self.request, self._by_setting(self._results.columns))

    def learners_for(self, groups: list[Group], parents: list[int]) -> Callable[[np.ndarray], Arrays]:
        """A lookup of trained states for the jobs of `groups`, whose setting i is our `parents[i]`."""
        seeds, origin = self.request.seeds, np.array(parents)
        signatures = {setting: group.signature for group in groups for setting in group.settings}

        def learners(jobs: np.ndarray) -> Arrays:
            stored = self._results.learners(origin[jobs // seeds] * seeds + jobs % seeds)
            return signatures[jobs[0] // seeds].fitted(stored)

        for setting in {(id(signatures[s]), parents[s]): s for s in signatures}.values():
            learners(np.array([setting * seeds]))
        return learners

    def _signature(self, setting: int) -> Signature:
        setup = self.design.points[setting].setup
        if (structure := jax.tree.structure(setup)) not in self._signatures:
            self._signatures[structure] = signature_of(setup, self.request.dtype)
        return self._signatures[structure]

    def _by_setting(self, columns: Arrays) -> Arrays:
        shape = (len(self.request.setups), self.request.seeds)
        return {name: column.reshape(*shape, *column.shape[1:]) for name, column in columns.items()}


def _totals(columns: Arrays) -> Episode:
    return Episode(*(columns[name] for name in Episode._fields))


def open_run(path: Location, find_preset: FindPreset) -> Run:
    """The finished run in the folder `path`."""
    folder = RunFolder(path)
    request = folder.manifest.request
    results = Results(request)
    Checkpoints(folder, request, results).absorb_finished()
    if not results.finished.all():
        raise RunFolderError(
            f"{folder.path} is unfinished: {results.finished.sum():,} of {request.jobs:,} seeds are done; "
            "repeat the sweep's command to resume it"
        )
    return Run(request, results, folder, find_preset)
