"""A run's numbers as tidy CSV: one observation a row."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lwr_jax.reporting.entries import METRICS, Entry
from lwr_jax.reporting.text import write_csv
from lwr_jax.sweeps.progress import Episode

SEED_COLUMNS = ("seed", "diverged", *(name.replace("-", "_") for name in METRICS))
EPISODE_COLUMNS = ("seed", "phase", "episode", "steps", "return", "success")


def _write(path: Path, entries: Sequence[Entry], columns: Sequence[str], rows_of: Any) -> Path:
    names = list(dict.fromkeys(name for entry in entries for name in entry.settings if name != "agent"))
    fixed = ("run", "task", "agent", "setting")
    header = [
        *fixed,
        *(f"setting.{name}" if name in (*fixed, *columns) else name for name in names),
        *columns,
    ]

    def rows() -> Iterator[list[Any]]:
        for entry in entries:
            start = [
                entry.name,
                entry.task,
                entry.settings.get("agent", entry.runs[0].request.agent),
                entry.setting,
            ]
            start += [entry.settings.get(name) for name in names]
            yield from ([*start, *row] for row in rows_of(entry))

    return write_csv(path, header, rows())


def write_seeds(entries: Sequence[Entry], path: Path) -> Path:
    """One row for each seed of each entry, with every metric."""

    def rows(entry: Entry) -> Any:
        columns = [entry.seeds, entry.diverged, *(entry.means(metric) for metric in METRICS.values())]
        return zip(*(column.tolist() for column in columns), strict=True)

    return _write(path, entries, SEED_COLUMNS, rows)


def write_episodes(entries: Sequence[Entry], path: Path) -> Path:
    """One row for each episode, with what the task logged of it."""
    logged = list(dict.fromkeys(name for entry in entries for name in entry.runs[0].metrics))

    def rows(entry: Entry) -> Iterator[tuple[Any, ...]]:
        for phase, first in (("training", entry.runs[0].request.first_episode + 1), ("frozen", 1)):
            columns = [entry.episodes(phase == "frozen", name) for name in Episode._fields]
            metrics = [run.evaluation_metrics if phase == "frozen" else run.metrics for run in entry.runs]
            columns += [
                np.concatenate([own[name][entry.setting] for own in metrics])
                if name in metrics[0]
                else np.full(columns[0].shape, None)
                for name in logged
            ]
            for seed, *values in zip(entry.seeds.tolist(), *columns, strict=True):
                for episode, row in enumerate(zip(*(v.tolist() for v in values), strict=True), first):
                    yield seed, phase, episode, *row

    return _write(path, entries, [*EPISODE_COLUMNS, *(f"metrics.{name}" for name in logged)], rows)
