"""The figures that any run has: learning curves, and sensitivity to the settings it varies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lwr_jax.files import atomically
from lwr_jax.plots.curves import Series, draw_curves, draw_sensitivity, plain
from lwr_jax.plots.style import COLORS, panels
from lwr_jax.reporting.entries import Entry, Metric, short, varied_names


def learning_curves(
    best_first: Sequence[Entry],
    metric: Metric,
    path: Path,
    against: str = "episodes",
    history: bool = False,
    frozen: bool = False,
) -> Path:
    """One panel a task, with as many of its best settings as there are colours.

    Args:
        best_first: the settings, ranked.
        metric: its column is drawn.
        path: the file, whose suffix gives its format.
        against: "episodes" or "steps" of training.
        history: start with the runs that these go on from.
        frozen: draw the curves of `evaluate_every` in place of the training episodes.
    """
    tasks = list(dict.fromkeys(entry.task for entry in best_first))
    figure, axes = panels(len(tasks), 1, (7.2, 4.4))
    for panel, task in zip(axes, tasks, strict=True):
        entries = [entry for entry in best_first if entry.task == task]
        curves = {}
        for entry in entries[: len(COLORS)]:
            diverged = f", {entry.diverged.sum():,} diverged" if entry.diverged.any() else ""
            curves[f"{entry.label} ({len(entry.seeds):,} seeds{diverged})"] = _curve(
                entry, metric.column, against, history, frozen
            )
        quantity = f"{'frozen ' * frozen}{metric.quantity}: mean and 95% interval"
        draw_curves(panel, curves, f"training {against}", quantity)
        cut = f": best {len(COLORS)} of {len(entries):,} settings" if len(entries) > len(COLORS) else ""
        panel.set_title(plain(task) + cut)
    # A resumed command keeps the picture that it finds, so it must never find half of one.
    with atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:])
    return path


def _curve(
    entry: Entry, column: str, against: str, history: bool, frozen: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Positions [point] and values [seed, point]."""
    request = entry.runs[0].request
    first = request.first_episode - request.earlier_episodes  # of the history
    if frozen:
        episodes, values = np.array(request.checkpoints), entry.curve(column)
    else:
        values = entry.history(column) if history else entry.episodes(False, column)
        episodes = request.first_episode + request.episodes + np.arange(1 - values.shape[1], 1)
    if against == "episodes":
        return episodes, values
    # Seeds reach an episode after different numbers of steps, so each is interpolated where all have data.
    steps = entry.history("steps").cumsum(1, dtype=np.int64)[:, episodes - first - 1]
    ends = sorted([steps[:, 0].max(), steps[:, -1].min()])
    positions = np.linspace(ends[0], ends[1], len(episodes))
    return positions, np.array([np.interp(positions, *seed) for seed in zip(steps, values, strict=True)])


def sensitivity(means: Mapping[Entry, Sequence[float]], metric: Metric, path: Path) -> Path | None:
    """For each varied setting, a line through each run's best point, or every point of a random search.

    `means` is ranked, and holds an estimate and its interval for each entry.
    """
    by_run: dict[str, list[Entry]] = defaultdict(list)
    for entry in means:
        by_run[entry.name].append(entry)
    lines: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, entries in by_run.items():
        best, varied = entries[0].settings, varied_names([entry.settings for entry in entries])
        for key in varied:
            others = {other: best[other] for other in varied if other != key and other in best}
            having = [entry for entry in entries if key in entry.settings]
            along = [entry for entry in having if others.items() <= entry.settings.items()]
            joined = len(along) > 1
            label = (
                " ".join([name, *(f"{other}={short(value)}" for other, value in others.items())])
                if joined
                else name
            )
            shown = along if joined else having
            lines[key][label] = Series(
                [e.settings[key] for e in shown], np.array([means[e] for e in shown]), joined
            )
    if not lines:
        return None
    figure, axes = panels(len(lines), 1, (7.2, 3.8))
    for panel, (key, by_label) in zip(axes, lines.items(), strict=True):
        draw_sensitivity(panel, by_label, key, f"mean {metric.quantity}, 95% interval")
    figure.suptitle(metric.description.capitalize())
    figure.savefig(path)
    return path
