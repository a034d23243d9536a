"""What a sweep has produced so far, one row a job."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lwr_jax.sweeps.engine.arrays import Arrays, concatenate, rows, under
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.training import Episode


def empty_episodes(jobs: int, episodes: int, dtype: str) -> Episode:
    return Episode(*(np.zeros((jobs, episodes), kind) for kind in (np.int32, dtype, bool)))


def columns(episodes: Episode, phase: str) -> Arrays:
    return {f"{phase}.{name}": column for name, column in episodes._asdict().items()}


class Results:
    """Episode totals stay in memory. Agents' states stay wherever their part is: in memory or in a file."""

    def __init__(self, request: Request) -> None:
        self.training = empty_episodes(request.jobs, request.episodes, request.dtype)
        self.evaluation = empty_episodes(request.jobs, request.evaluation_episodes, request.dtype)
        self.diverged = np.zeros(request.jobs, bool)
        self._readers: list[Callable[[], Arrays]] = []
        self._part, self._row = np.full(request.jobs, -1, np.int32), np.zeros(request.jobs, np.int32)
        self._last_read: tuple[int, Arrays] = (-1, {})

    @property
    def finished(self) -> np.ndarray:
        return self._part >= 0

    @property
    def columns(self) -> Arrays:
        episodes = columns(self.training, "training") | columns(self.evaluation, "evaluation")
        return episodes | {"diverged": self.diverged}

    def add(self, part: Arrays, reread: Callable[[], Arrays] | None = None) -> None:
        """Take in finished jobs. With `reread`, their agents' states are not kept in memory."""
        jobs = part["jobs"]
        for name, column in self.columns.items():
            column[jobs] = part[name]
        self._part[jobs], self._row[jobs] = len(self._readers), np.arange(len(jobs))
        self._readers.append(reread or functools.partial(dict, under(part, "learner")))

    def learners(self, jobs: Any) -> Arrays:
        """The agents' states of `jobs`, which share a structure."""
        pieces = np.split(jobs, np.flatnonzero(np.diff(self._part[jobs])) + 1)
        return concatenate([rows(self._read(self._part[piece[0]]), self._row[piece]) for piece in pieces])

    def _read(self, part: int) -> Arrays:
        last = self._last_read
        if last[0] != part:
            self._last_read = last = (part, under(self._readers[part](), "learner"))
        return last[1]
