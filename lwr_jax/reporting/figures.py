"""The figures that any run has: learning curves, and sensitivity to the settings it varies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lwr_jax.plots.curves import draw_curves, draw_sensitivity, plain
from lwr_jax.plots.style import COLORS, panels
from lwr_jax.reporting.entries import Entry, Metric
from lwr_jax.sweeps.storage.folder import atomically


def learning_curves(best_first: Sequence[Entry], metric: Metric, path: Path) -> Path:
    """One panel a task, with as many of its best settings as there are colours."""
    tasks = list(dict.fromkeys(entry.task for entry in best_first))
    figure, axes = panels(len(tasks), 1, (7.2, 4.4))
    for panel, task in zip(axes, tasks, strict=True):
        entries = [entry for entry in best_first if entry.task == task]
        curves = {}
        for entry in entries[: len(COLORS)]:
            values, diverged = entry.episodes(False, metric.column), entry.diverged.sum()
            label = f"{entry.label} ({len(values):,} seeds{f', {diverged:,} diverged' if diverged else ''})"
            curves[label] = (entry.runs[0].request.first_episode + 1 + np.arange(values.shape[1]), values)
        draw_curves(panel, curves, "training episode", f"{metric.quantity}: mean and 95% interval")
        cut = f": best {len(COLORS)} of {len(entries):,} settings" if len(entries) > len(COLORS) else ""
        panel.set_title(plain(task) + cut)
    # A resumed command keeps the picture that it finds, so it must never find half of one.
    with atomically(path) as file:
        figure.savefig(file, format="png")
    return path


def sensitivity(means: Mapping[Entry, Sequence[float]], metric: Metric, path: Path) -> Path | None:
    """For each varied setting, a line through each run's best point. `means` is ranked, with intervals."""
    by_run: dict[str, list[Entry]] = defaultdict(list)
    for entry in means:
        by_run[entry.name].append(entry)
    lines: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, entries in by_run.items():
        best = entries[0].settings
        varied = [key for key in best if any(entry.settings[key] != best[key] for entry in entries)]
        for key in varied:
            others = {other: best[other] for other in varied if other != key}
            along = [entry for entry in entries if others.items() <= entry.settings.items()]
            label = " ".join([name, *(f"{other}={value}" for other, value in others.items())])
            lines[key][label] = (
                [entry.settings[key] for entry in along],
                np.array([means[e] for e in along]),
            )
    if not lines:
        return None
    figure, axes = panels(len(lines), 1, (7.2, 3.8))
    for panel, (key, by_label) in zip(axes, lines.items(), strict=True):
        draw_sensitivity(panel, by_label, key, f"mean {metric.quantity}, 95% interval")
    figure.suptitle(metric.description.capitalize())
    figure.savefig(path)
    return path
