"""The things a report compares: one setting of one run, with the seeds of split sweeps pooled."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lwr_jax.errors import UsageError, unknown
from lwr_jax.sweeps.request import SEEDS
from lwr_jax.sweeps.run import Run

FEWEST_DIGITS = 3


class Metric(NamedTuple):
    """A seed's score: the mean of one column over the episodes of one phase."""

    frozen: bool
    column: str
    quantity: str
    higher_is_better: bool

    @property
    def description(self) -> str:
        """What is averaged, in words."""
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
    """The metric of that name; by default the return, of the frozen policy if all `runs` evaluated it."""
    evaluated = all(run.request.evaluation_episodes for run in runs)
    name = name or ("frozen-return" if evaluated else "training-return")
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    if METRICS[name].frozen and not evaluated:
        raise UsageError(f"{name} needs evaluation episodes, and a run has none; use a training- metric")
    return METRICS[name]


@dataclasses.dataclass(frozen=True, eq=False)
class Entry:
    """One setting, over all its seeds."""

    name: str  # of the run
    runs: list[Run]  # the same sweep on different seeds
    setting: int
    label: str

    @property
    def task(self) -> str:
        """The task's name."""
        return self.runs[0].request.task

    @property
    def settings(self) -> dict[str, Any]:
        """The values that were named."""
        return self.runs[0].settings[self.setting]

    @property
    def seeds(self) -> np.ndarray:
        """[seed] their numbers."""
        return np.concatenate([run.seeds for run in self.runs])

    @property
    def diverged(self) -> np.ndarray:
        """[seed]"""
        return np.concatenate([run.diverged[self.setting] for run in self.runs])

    def episodes(self, frozen: bool, column: str) -> np.ndarray:
        """[seed, episode] of steps, returns or successes, in evaluation if `frozen` or else training."""
        sources = (run.evaluation if frozen else run for run in self.runs)
        return np.concatenate([getattr(source, column)[self.setting] for source in sources])

    def history(self, column: str) -> np.ndarray:
        """[seed, episode] of training, with the episodes of the runs that these go on from."""
        return np.concatenate([getattr(run.history, column)[self.setting] for run in self.runs])

    def curve(self, column: str) -> np.ndarray:
        """[seed, checkpoint] of the frozen policy."""
        return np.concatenate([getattr(run.curve, column)[self.setting] for run in self.runs])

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
    """One entry for each setting, once `runs` that differ only in their seeds are pooled."""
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
        for setting, label in enumerate(setting_labels(pool[0].settings)):
            entries.append(
                Entry(
                    name, pool, setting, " ".join(filter(None, [name * (len(pools) > 1 or not label), label]))
                )
            )
    return entries


def varied_names(settings: Sequence[dict[str, Any]]) -> list[str]:
    """The names that do not have one value in all of `settings`."""
    names = dict.fromkeys(name for values in settings for name in values)
    return [name for name in names if any(values.get(name) != settings[0].get(name) for values in settings)]


def short(value: Any, digits: int = FEWEST_DIGITS) -> Any:
    """`value`, rounded to so many significant digits if it is a float."""
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value


def setting_labels(settings: Sequence[dict[str, Any]]) -> list[str]:
    """Each point's varied values, in as few digits as tell the points apart. Twins are numbered."""
    varied = varied_names(settings)

    def label(values: dict[str, Any], digits: int) -> str:
        shown = {name: values[name] for name in varied if name in values}
        return " ".join(f"{name}={short(value, digits)}" for name, value in shown.items())

    distinct = len({label(values, 17) for values in settings})
    digits = next(
        n for n in range(FEWEST_DIGITS, 18) if len({label(values, n) for values in settings}) == distinct
    )
    labels = [label(values, digits) for values in settings]
    repeats = collections.Counter(labels)
    return [f"{text} (#{i})".strip() if repeats[text] > 1 else text for i, text in enumerate(labels)]


def _name(run: Run) -> str:
    return run.folder.name if run.folder else run.request.agent


def _are_parts_of_one(a: Run, b: Run) -> bool:
    apart = a.seeds[-1] < b.seeds[0] or b.seeds[-1] < a.seeds[0]
    return apart and not a.request.difference(b.request, SEEDS)
