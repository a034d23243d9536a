"""What a sweep has produced so far, one row a job."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from lwr_jax.sweeps.engine.arrays import Arrays, concatenate, rows, under
from lwr_jax.sweeps.progress import Episode
from lwr_jax.sweeps.request import Request


def empty_record(logged: Mapping[str, Any], jobs: int, episodes: int) -> Arrays:
    """An array [job, episode] for each of the `logged` scalars. A metric that a task lacks stays NaN."""
    return {
        name: np.full((jobs, episodes), np.nan if name.startswith("metrics.") else 0, value.dtype)
        for name, value in logged.items()
    }


class Results:
    """Episode totals stay in memory. Agents' states stay wherever their part is: in memory or in a file.

    Attributes:
        columns: arrays with a row for each job, named as in the run folder.
    """

    def __init__(self, request: Request) -> None:
        def record(phase: str, episodes: int, types: Mapping[str, Any]) -> Arrays:
            logged = {name: jax.ShapeDtypeStruct((), dtype) for name, dtype in types.items()}
            return {f"{phase}.{name}": x for name, x in empty_record(logged, request.jobs, episodes).items()}

        totals = Episode("int32", request.dtype, "bool")._asdict()
        logged = totals | {f"metrics.{name}": request.dtype for name in request.metrics}
        self.columns = (
            record("training", request.episodes, logged)
            | record("evaluation", request.evaluation_episodes, logged)
            | record("earlier", request.earlier_episodes, totals)
            | record("curve", len(request.checkpoints), dict.fromkeys(totals, "float64"))
            | {"diverged": np.zeros(request.jobs, bool), "outside": np.zeros(request.jobs, np.uint32)}
        )
        self._readers: list[Callable[[], Arrays]] = []
        self._part, self._row = np.full(request.jobs, -1, np.int32), np.zeros(request.jobs, np.int32)
        self._last_read: tuple[int, Arrays] = (-1, {})

    @property
    def finished(self) -> np.ndarray:
        """[job]"""
        return self._part >= 0

    def add(self, part: Arrays, reread: Callable[[], Arrays] | None = None) -> None:
        """Take in finished jobs. With `reread`, their agents' states are not kept in memory."""
        jobs = part["jobs"]
        for name in self.columns.keys() & part.keys():
            self.columns[name][jobs] = part[name]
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
