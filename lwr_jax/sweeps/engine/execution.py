"""Training and evaluating this process's share of a sweep."""

import collections
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from tqdm import tqdm

from lwr_jax.sweeps.engine.arrays import Arrays, rows, under, within
from lwr_jax.sweeps.engine.blocks import Block, Group
from lwr_jax.sweeps.engine.cluster import Cluster
from lwr_jax.sweeps.engine.devices import worker_count
from lwr_jax.sweeps.engine.workers import compile_all, run_blocks
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results, empty_record
from lwr_jax.sweeps.storage.checkpoints import Checkpoints


class Execution:
    """Threads train blocks and queue the results. Only the calling thread touches the folder."""

    def __init__(
        self,
        request: Request,
        results: Results,
        cluster: Cluster,
        checkpoints: Checkpoints | None,
        inherited: Callable[[np.ndarray], Arrays] | None,
    ) -> None:
        self.request, self.results, self.cluster = request, results, cluster
        self.checkpoints, self.inherited = checkpoints, inherited
        self._under_way: dict[Block, Arrays] = {}
        self._finished: collections.deque[tuple[Group, Arrays]] = collections.deque()
        self._seconds: list[tuple[float, float]] = []
        self._jobs_done = 0

    def run(self, groups: list[Group], progress: bool) -> dict[str, float]:
        """Do the unfinished jobs. Returns the seconds spent compiling, training and evaluating."""
        mine = self._share()
        wanted = mine & ~self.results.finished
        blocks = [(group, jobs) for group in groups for jobs in group.split(wanted)]
        self._jobs_done = int((mine & ~wanted).sum())
        with tqdm(
            total=int(mine.sum()) * self.request.episodes,
            initial=self._jobs_done * self.request.episodes,
            unit=" episodes",
            mininterval=0.5,
            disable=not (progress and blocks),
        ) as bar:
            began = time.perf_counter()
            self._compile(dict(reversed(blocks)))
            compiled = time.perf_counter()
            try:
                run_blocks(blocks, self._work, lambda: self._watch(bar))
            finally:
                self._collect(save=True)
        training, evaluation = np.sum([(0.0, 0.0), *self._seconds], axis=0).tolist()
        scale = (time.perf_counter() - compiled) / (training + evaluation) if self._seconds else 0.0
        return {"compile": compiled - began, "training": training * scale, "evaluation": evaluation * scale}

    def _share(self) -> np.ndarray:
        """[job] whether it is this process's. Jobs are dealt by number, whatever each machine's blocks."""
        # Also a barrier: every process has read the folder before any writes to it.
        workers = self.cluster.gather("workers", str(worker_count() * jax.local_device_count()))
        owners = np.repeat(np.arange(len(workers)), list(map(int, workers)))
        return np.resize(owners == self.cluster.index, self.request.jobs)

    def _compile(self, first_blocks: dict[Group, np.ndarray]) -> None:
        programs = [] if self.inherited else [group.programs().initialise for group in first_blocks]
        for group, jobs in first_blocks.items():
            with jax.enable_x64(self.request.dtype == "float64"):
                own = group.programs(self._learners(Block(group, jobs)) if group.layout.lockstep else None)
            programs += [own.train, own.evaluate] if self.request.evaluation_episodes else [own.train]
        compile_all(programs)

    def _learners(self, block: Block) -> Arrays:
        return block.fill(self.inherited(block.jobs)) if self.inherited else block.untrained()

    def _work(self, block: Block) -> Iterator[None]:
        request, columns, began = self.request, self.results.columns, time.perf_counter()
        progress, evaluating = block.before_episode(self._learners(block), request.first_episode), 0.0
        if self.checkpoints:
            progress = self.checkpoints.restore(block, progress)
        for index, until in enumerate([*request.checkpoints, request.first_episode + request.episodes]):
            for progress in block.train(progress, until, within(columns, "training")):  # noqa: B020
                self._under_way[block] = progress
                yield
            trained = time.perf_counter()
            if index < len(request.checkpoints):
                yield from self._add_to_curve(block, progress, index)
            else:
                yield from (None for _ in block.evaluate(progress, within(columns, "evaluation"), block.jobs))
            evaluating += time.perf_counter() - trained
        self._seconds.append((time.perf_counter() - began - evaluating, evaluating))
        part = {"jobs": block.jobs} | rows(columns, block.jobs)
        part |= block.extract(under(progress, "learner") | {"outside": progress["outside"]})
        part["diverged"] = _diverged(
            [*under(part, "learner").values(), part["training.returns"], part["evaluation.returns"]]
        )
        self._under_way.pop(block, None)
        self._finished.append((block.group, part))

    def _add_to_curve(self, block: Block, progress: Arrays, index: int) -> Iterator[None]:
        # A resumed job that has gone further has this point already.
        due = (block.episodes(progress) == self.request.checkpoints[index]) & np.asarray(progress["ended"])[
            block.lanes
        ]
        if due.any():
            record = empty_record(block.group.signature.logged, len(due), self.request.evaluation_episodes)
            yield from (None for _ in block.evaluate(progress, record, np.arange(len(due))))
            for name, column in within(self.results.columns, "curve").items():
                column[block.jobs[due], index] = record[name][due].mean(1, dtype=float)

    def _watch(self, bar: tqdm) -> None:
        self._collect(save=self.checkpoints is not None and self.checkpoints.due)
        self.cluster.stop_with_others()
        episodes = self._jobs_done * self.request.episodes + sum(
            int((block.episodes(progress) - self.request.first_episode).sum())
            for block, progress in self._under_way.copy().items()
        )
        bar.update(max(episodes - bar.n, 0))

    def _collect(self, save: bool) -> None:
        while self._finished:
            group, part = self._finished.popleft()
            self._jobs_done += len(part["jobs"])
            if self.checkpoints:
                self.checkpoints.add(group, part)
            else:
                self.results.add(part)
        if save and self.checkpoints:
            self.checkpoints.save(self._under_way.copy())


def _diverged(arrays: list[np.ndarray]) -> np.ndarray:
    """[job] whether any of `arrays` holds NaN or infinity in its row."""
    return ~np.all(
        [np.isfinite(array).reshape(len(array), -1).all(1) for array in arrays if array.size], axis=0
    )
