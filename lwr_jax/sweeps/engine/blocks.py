"""A block of jobs on the devices, and the host's side of training and evaluating it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from lwr_jax.sweeps.draws import EVALUATION_STREAM, TRAINING_STREAM
from lwr_jax.sweeps.engine import devices
from lwr_jax.sweeps.engine.arrays import Arrays, rows, under
from lwr_jax.sweeps.engine.programs import Order, Program, Programs, programs_for
from lwr_jax.sweeps.engine.signature import check_starts, signature_of
from lwr_jax.sweeps.relay import in_jax
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.training import makes_plans


class Group:
    """The settings that differ in floats only, and so share their programs."""

    def __init__(self, request: Request, setups: dict[int, Setup]) -> None:
        self.request, self.settings = request, np.array(list(setups))
        self.example: Setup = setups[self.settings[0]]
        self.floats = np.array([jax.tree.leaves(in_jax(setup)) for setup in setups.values()], request.dtype)
        self.signature = signature_of(self.example, request.dtype)
        check_starts(self.example, self.signature)
        self.size = len(setups) * request.seeds
        self.threads, self.blocks_a_thread = devices.worker_count(), 1
        if not self.signature.simulated:
            self.layout = devices.choose_layout(self.size, self.signature.bytes)
            return
        # Simulators share Python's lock, so threads pay only if there are plans to make. Otherwise two
        # blocks take turns on one thread, which hides the wait for the device.
        if not makes_plans(self.example.agent):
            self.threads, self.blocks_a_thread = 1, min(devices.core_count(), 2)
        self.layout = devices.simulator_layout(self.size, self.signature.bytes, self.workers)

    @property
    def workers(self) -> int:
        """Blocks that are under way at once."""
        return self.threads * self.blocks_a_thread

    def split(self, wanted: np.ndarray) -> list[np.ndarray]:
        """The group's `wanted` [job] jobs as blocks of even size, as many for each worker."""
        jobs = (self.settings[:, None] * self.request.seeds + np.arange(self.request.seeds)).ravel()
        jobs = jobs[wanted[jobs]]
        count = self.workers * math.ceil(len(jobs) / (self.workers * self.layout.width))
        return np.array_split(jobs, min(count, len(jobs))) if len(jobs) else []

    def programs(self, learners: Arrays | None = None) -> Programs:
        """For a block of these `learners`. A batch shares the constant arrays that are equal in all."""
        if learners is None or not self.layout.lockstep:
            return programs_for(self.signature, self.layout, frozenset())
        shared = (name for name in self.signature.constant if (learners[name] == learners[name][:1]).all())
        return programs_for(self.signature, self.layout, frozenset(shared))


def make_groups(request: Request, setups: list[Setup]) -> list[Group]:
    """Group the settings by structure. This traces each, and so raises the task's and the agent's errors."""
    members: dict[Any, dict[int, Setup]] = defaultdict(dict)
    for index, setup in enumerate(setups):
        members[jax.tree.structure(setup)][index] = setup
    return [Group(request, group) for group in members.values()]


class Block:
    """Jobs that run together. Lanes without a job repeat the first one and are asked for no episodes."""

    def __init__(self, group: Group, jobs: np.ndarray) -> None:
        self.group, self.jobs, layout = group, jobs, group.layout
        # Dealt in turn to the devices, so that a part-filled block uses them all.
        order = np.arange(len(jobs))
        self.lanes = order % len(layout.devices) * layout.lanes + order // len(layout.devices)
        self._job_in_lane, self._used = np.zeros(layout.width, int), np.zeros(layout.width, bool)
        self._job_in_lane[self.lanes], self._used[self.lanes] = order, True
        setting, seed = np.divmod(jobs[self._job_in_lane], group.request.seeds)
        floats = group.floats[np.searchsorted(group.settings, setting)]
        self._setup = group.signature.structure.unflatten(list(np.ascontiguousarray(floats.T)))
        self._seeds = (seed + group.request.first_seed).astype(np.uint32)

    def fill(self, arrays: Arrays) -> Arrays:
        """One row a job, to one row a lane."""
        return rows(arrays, self._job_in_lane)

    def extract(self, arrays: Arrays) -> Arrays:
        """One row a lane, to one row a job."""
        return rows(arrays, self.lanes)

    def untrained(self) -> Arrays:
        """Each lane's new agent."""
        return self.group.programs().initialise.compiled(self._order(0))

    def before_episode(self, learners: Arrays, episode: int) -> Arrays:
        """The packed `Progress` of agents that are about to begin episode number `episode`."""
        width, shapes = len(self._used), self.group.signature.packed
        blank = {
            name: np.zeros((width, *x.shape), x.dtype) for name, x in shapes.items() if name not in learners
        }
        return (
            blank | learners | {"ended": np.ones(width, bool), "episode": np.full(width, episode, np.int32)}
        )

    def episodes(self, progress: Arrays) -> np.ndarray:
        """[job] episodes completed."""
        return np.asarray(progress["episode"])[self.lanes]

    def train(self, progress: Arrays, until: int, record: Arrays) -> Iterator[Arrays]:
        """Up to episode `until`, filling in `record` [every job, episode]. Yields after each call."""
        program, first = self.group.programs(progress).train, self.group.request.first_episode
        return self._run(program, TRAINING_STREAM, progress, until, record, self.jobs, first)

    def evaluate(self, trained: Arrays, record: Arrays, into: np.ndarray) -> Iterator[Arrays]:
        """Frozen episodes, filling in the rows `into` [job] of `record`. Yields after each call."""
        progress = self.before_episode(under(trained, "learner"), 0)
        program = self.group.programs(progress).evaluate
        return self._run(program, EVALUATION_STREAM, progress, record["steps"].shape[1], record, into, 0)

    def _order(self, until: int) -> Order:
        episodes = np.where(self._used, until, 0).astype(np.int32)
        return Order(self._setup, self._seeds, episodes, episodes)

    def _run(
        self,
        program: Program,
        stream: int,
        progress: Arrays,
        until: int,
        record: Arrays,
        into: np.ndarray,
        first: int,
    ) -> Iterator[Arrays]:
        order, done = self._order(until), self.episodes(progress)
        if self.group.layout.lockstep:
            order = jax.device_put(order, self.group.layout.sharding)
        ahead = program.advance(order, progress) if (done < until).any() else None
        while ahead:
            (progress, log), before = ahead, done
            done = self.episodes(progress)
            most = int((done - before).max())
            if self.group.layout.lockstep:
                # Only the rows in use cross to the host; a power of two of them, so that few slices compile.
                log = {name: column[:, : 1 << max(most - 1, 0).bit_length()] for name, column in log.items()}
            # An accelerator works on the next call while the host records this one.
            log = jax.device_get(log)
            ahead = program.advance(order, progress) if (done < until).any() else None
            row, entry = np.nonzero(np.arange(most) < (done - before)[:, None])
            for name, logged in log.items():
                record[name][into[row], before[row] - first + entry] = logged[self.lanes[row], entry]
            yield progress
