"""Training and evaluating this process's share of a sweep."""

import collections
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np
from tqdm import tqdm

from lwr_jax.sweeps.engine.arrays import Arrays, rows, under
from lwr_jax.sweeps.engine.blocks import Block, Group
from lwr_jax.sweeps.engine.devices import gather, worker_count
from lwr_jax.sweeps.engine.workers import compile_all, run_blocks
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.results import Results
from lwr_jax.sweeps.storage.checkpoints import Checkpoints


class Execution:
    """Threads train blocks and queue the results. Only the calling thread touches the folder."""

    def __init__(
        self,
        request: Request,
        results: Results,
        checkpoints: Checkpoints | None,
        inherited: Callable[[np.ndarray], Arrays] | None,
    ) -> None:
        self.request, self.results, self.checkpoints, self.inherited = (
            request,
            results,
            checkpoints,
            inherited,
        )
        self._under_way: dict[Block, Arrays] = {}
        self._finished: collections.deque[tuple[Group, Arrays]] = collections.deque()
        self._seconds: list[tuple[float, float]] = []
        self._jobs_done = 0

    def run(self, groups: list[Group], progress: bool) -> dict[str, float]:
        """Returns the seconds spent compiling, training and evaluating."""
        # Also a barrier: every process has read the folder before any writes to it.
        hands, wanted = int(gather(worker_count()).sum()), ~self.results.finished
        blocks = [(group, jobs) for group in groups for jobs in group.split(wanted, hands)]
        blocks = blocks[jax.process_index() :: jax.process_count()]
        self._jobs_done = int((~wanted).sum())
        total = (self._jobs_done + sum(len(jobs) for _, jobs in blocks)) * self.request.episodes
        with tqdm(
            total=total,
            initial=self._jobs_done * self.request.episodes,
            unit=" episodes",
            mininterval=0.5,
            disable=not (progress and blocks),
        ) as bar:
            began = time.perf_counter()
            self._compile({group for group, _ in blocks})
            compiled = time.perf_counter()
            try:
                run_blocks(blocks, self._work, lambda: self._watch(bar))
            finally:
                self._collect(save=True)
        training, evaluation = np.sum(self._seconds, axis=0).tolist() if self._seconds else (1.0, 0.0)
        scale = (time.perf_counter() - compiled) / (training + evaluation)
        return {"compile": compiled - began, "training": training * scale, "evaluation": evaluation * scale}

    def _compile(self, groups: set[Group]) -> None:
        needed = {
            "train": True,
            "evaluate": self.request.evaluation_episodes,
            "initialise": not self.inherited,
        }
        compile_all([getattr(group.programs, name) for group in groups for name in needed if needed[name]])

    def _work(self, block: Block) -> Iterator[None]:
        began = time.perf_counter()
        learners = block.fill(self.inherited(block.jobs)) if self.inherited else block.untrained()
        progress = block.before_episode(learners, self.request.first_episode)
        if self.checkpoints:
            progress = self.checkpoints.restore(block, progress)
        for progress in block.train(progress, self.results.training):  # noqa: B020
            self._under_way[block] = progress
            yield
        trained = time.perf_counter()
        for _ in block.evaluate(progress, self.results.evaluation):
            yield
        self._seconds.append((trained - began, time.perf_counter() - trained))
        part = {"jobs": block.jobs} | rows(self.results.columns, block.jobs)
        part |= block.extract(under(progress, "learner"))
        part["diverged"] = _diverged(part)
        self._under_way.pop(block, None)
        self._finished.append((block.group, part))

    def _watch(self, bar: tqdm) -> None:
        self._collect(save=self.checkpoints is not None and self.checkpoints.due)
        episodes = self._jobs_done * self.request.episodes + sum(
            int((np.asarray(progress["episode"])[block.lanes] - self.request.first_episode).sum())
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


def _diverged(part: Arrays) -> np.ndarray:
    """Whether each job's agent or returns hold NaN or infinity."""
    finite = [np.isfinite(array).reshape(len(array), -1).all(1) for array in part.values() if array.size]
    return ~np.all(finite, axis=0)
