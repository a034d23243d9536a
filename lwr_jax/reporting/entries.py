"""The things a report compares: one setting of one run, with the seeds of split sweeps pooled."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.settings import unknown


class Metric(NamedTuple):
    """A seed's score: the mean of one column over the episodes of one phase."""

    frozen: bool
    column: str
    quantity: str
    higher_is_better: bool

    @property
    def description(self) -> str:
        return f"{self.quantity} {'of the frozen policy' if self.frozen else 'over all training episodes'}"


METRICS = {
    "frozen-return": Metric(True, "returns", "return", True),
    "frozen-steps": Metric(True, "steps", "steps", False),
    "frozen-success": Metric(True, "successes", "success rate", True),
    "training-return": Metric(False, "returns", "return", True),
    "training-steps": Metric(False, "steps", "steps", False),
    "training-success": Metric(False, "successes", "success rate", True),
}


def choose_metric(name: str | None, runs: Sequence[Run]) -> Metric:
    evaluated = all(run.request.evaluation_episodes for run in runs)
    name = name or ("frozen-return" if evaluated else "training-return")
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    if METRICS[name].frozen and not evaluated:
        raise UsageError(f"{name} needs evaluation episodes, and a run has none; use a training- metric")
    return METRICS[name]


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    name: str  # of the run
    runs: list[Run]  # the same sweep on different seeds
    setting: int
    label: str

    @property
    def task(self) -> str:
        return self.runs[0].request.task

    @property
    def settings(self) -> dict[str, Any]:
        return self.runs[0].settings[self.setting]

    @property
    def seeds(self) -> np.ndarray:
        return np.concatenate([run.seeds for run in self.runs])

    @property
    def diverged(self) -> np.ndarray:
        return np.concatenate([run.diverged[self.setting] for run in self.runs])

    def episodes(self, frozen: bool, column: str) -> np.ndarray:
        """[seed, episode]"""
        sources = (run.evaluation if frozen else run for run in self.runs)
        return np.concatenate([getattr(source, column)[self.setting] for source in sources])

    def means(self, metric: Metric) -> np.ndarray:
        """[seed], NaN where a diverged seed has no finite value or there are no such episodes."""
        values = self.episodes(metric.frozen, metric.column)
        with np.errstate(invalid="ignore"):
            return values.sum(1, dtype=float) / values.shape[1]


def scores(entries: Sequence[Entry], metric: Metric) -> dict[Entry, np.ndarray]:
    """Each seed's score. One that is not finite counts as its task's worst, so divergence never helps."""
    means, worst = {entry: entry.means(metric) for entry in entries}, {}
    for task in {entry.task for entry in entries}:
        values = np.concatenate([means[entry] for entry in entries if entry.task == task])
        values = values[np.isfinite(values)]
        worst[task] = np.nan if not len(values) else values.min() if metric.higher_is_better else values.max()
    return {entry: np.where(np.isfinite(mean), mean, worst[entry.task]) for entry, mean in means.items()}


def ranked(score: dict[Entry, np.ndarray], metric: Metric) -> list[Entry]:
    """Task by task, best mean first. Settings without any finite score come last."""
    sign = -1 if metric.higher_is_better else 1

    def order(entry: Entry) -> tuple[str, bool, float]:
        return entry.task, not np.isfinite(entry.means(metric)).any(), sign * score[entry].mean()

    return sorted(score, key=order)


def entries_of(runs: Sequence[Run]) -> list[Entry]:
    pools: list[list[Run]] = []
    for run in runs:
        pool = next((pool for pool in pools if all(_are_parts_of_one(run, other) for other in pool)), None)
        if pool is None:
            pools.append([run])
        else:
            pool.append(run)
    names = ["+".join(dict.fromkeys(map(_name, pool))) for pool in pools]
    repeats = collections.Counter(names)
    entries = []
    for number, (name, pool) in enumerate(zip(names, pools, strict=True), 1):
        name += f" ({number})" if repeats[name] > 1 else ""
        named = pool[0].settings
        varied = [key for key in named[0] if any(values.get(key) != named[0][key] for values in named)]
        for setting, values in enumerate(named):
            parts = [name] * (len(pools) > 1 or not varied) + [f"{key}={values[key]}" for key in varied]
            entries.append(Entry(name, pool, setting, " ".join(parts)))
    return entries


def _name(run: Run) -> str:
    return run.folder.name if run.folder else run.request.agent


def _are_parts_of_one(a: Run, b: Run) -> bool:
    aligned = dataclasses.replace(a.request, seeds=b.request.seeds, first_seed=b.request.first_seed)
    return aligned.digest == b.request.digest and (a.seeds[-1] < b.seeds[0] or b.seeds[-1] < a.seeds[0])
