"""A block of jobs on the devices, and the host's side of training and evaluating it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from lwr_jax.sweeps.engine import devices
from lwr_jax.sweeps.engine.arrays import Arrays, rows, under
from lwr_jax.sweeps.engine.programs import Program, programs_for, shapes_for
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.training import EVALUATION_STREAM, TRAINING_STREAM, Episode, Job


class Group:
    """The settings that differ in floats only, and so share their programs."""

    def __init__(self, request: Request, structure: Any, floats: dict[int, list[float]]) -> None:
        self.request, self.structure = request, structure
        self.settings = np.array(list(floats))
        self.floats = np.array(list(floats.values()), request.dtype)  # [setting, leaf]
        self.shapes = shapes_for(structure, request.dtype)
        self.size = len(floats) * request.seeds
        self.programs = programs_for(self.shapes, devices.choose_layout(self.size, self.shapes.bytes))

    def split(self, wanted: np.ndarray, hands: int) -> list[np.ndarray]:
        """The group's `wanted` jobs as blocks of even size, as many for each of `hands` that take them."""
        jobs = (self.settings[:, None] * self.request.seeds + np.arange(self.request.seeds)).ravel()
        jobs = jobs[wanted[jobs]]
        count = hands * math.ceil(len(jobs) / (hands * self.programs.layout.width))
        return np.array_split(jobs, min(count, len(jobs))) if len(jobs) else []


def make_groups(request: Request, setups: list[Setup]) -> list[Group]:
    members: dict[Any, dict[int, list[float]]] = defaultdict(dict)
    for index, setup in enumerate(setups):
        floats, structure = jax.tree.flatten(setup)
        members[structure][index] = floats
    return [Group(request, structure, floats) for structure, floats in members.items()]


class Block:
    """Lanes without a job repeat the first one and are asked for no episodes."""

    def __init__(self, group: Group, jobs: np.ndarray) -> None:
        self.group, self.jobs, layout = group, jobs, group.programs.layout
        # Dealt in turn to the devices, so that a part-filled block uses them all.
        order = np.arange(len(jobs))
        self.lanes = order % len(layout.devices) * layout.lanes + order // len(layout.devices)
        self._job_in_lane, self._used = np.zeros(layout.width, int), np.zeros(layout.width, bool)
        self._job_in_lane[self.lanes], self._used[self.lanes] = order, True
        setting, seed = np.divmod(jobs[self._job_in_lane], group.request.seeds)
        self._floats = group.floats[np.searchsorted(group.settings, setting)]
        self._seeds = (seed + group.request.first_seed).astype(np.uint32)

    def fill(self, arrays: Arrays) -> Arrays:
        """One row a job, to one row a lane."""
        return rows(arrays, self._job_in_lane)

    def extract(self, arrays: Arrays) -> Arrays:
        """One row a lane, to one row a job."""
        return rows(arrays, self.lanes)

    def untrained(self) -> Arrays:
        return self.group.programs.initialise.compiled(self._job(TRAINING_STREAM, 0))

    def before_episode(self, learners: Arrays, episode: int) -> Arrays:
        """The packed `Progress` of agents that are about to begin episode number `episode`."""
        width, shapes = len(self._used), self.group.shapes.packed
        blank = {name: np.zeros((width, *leaf.shape), leaf.dtype) for name, leaf in shapes.items()}
        return (
            blank | learners | {"ended": np.ones(width, bool), "episode": np.full(width, episode, np.int32)}
        )

    def train(self, progress: Arrays, record: Episode) -> Iterator[Arrays]:
        first = self.group.request.first_episode
        return self._run(self.group.programs.train, TRAINING_STREAM, progress, record, first)

    def evaluate(self, trained: Arrays, record: Episode) -> Iterator[Arrays]:
        progress = self.before_episode(under(trained, "learner"), 0)
        return self._run(self.group.programs.evaluate, EVALUATION_STREAM, progress, record, 0)

    def _job(self, stream: int, until: int) -> Job:
        setup = self.group.structure.unflatten(list(np.ascontiguousarray(self._floats.T)))
        numbers = (np.where(self._used, value, 0).astype(np.int32) for value in (stream, until, 0))
        return Job(setup.task, setup.agent, self._seeds, *numbers)

    def _run(
        self, program: Program, stream: int, progress: Arrays, record: Episode, first: int
    ) -> Iterator[Arrays]:
        """Fill the jobs' rows of `record`, whose first column is episode `first`. Yields after each call."""
        until = first + record.steps.shape[1]
        job, done = self._job(stream, until), np.asarray(progress["episode"])[self.lanes]
        ahead = program.advance(job, progress) if (done < until).any() else None
        while ahead:
            progress, log = ahead[0], jax.device_get(ahead[1])
            before, done = done, np.asarray(progress["episode"])[self.lanes]
            # An accelerator works on the next call while the host records this one.
            ahead = program.advance(job, progress) if (done < until).any() else None
            row, entry = np.nonzero(np.arange((done - before).max()) < (done - before)[:, None])
            for column, logged in zip(record, log, strict=True):
                column[self.jobs[row], before[row] - first + entry] = logged[self.lanes[row], entry]
            yield progress
