"""The few lines, and the one picture, that end a sweep on the command line."""

from pathlib import Path

import numpy as np

from lwr_jax.reporting.entries import METRICS, choose_metric, entries_of, ranked, scores
from lwr_jax.reporting.figures import learning_curves
from lwr_jax.reporting.notes import notes
from lwr_jax.reporting.text import table
from lwr_jax.sweeps.run import Run

MOST_ROWS = 10


def summary(run: Run) -> str:
    """A table of the best settings of `run`, and its notes."""
    request, metric, entries = run.request, choose_metric(None, [run]), entries_of([run])
    returns = scores(entries, metric)
    best_first = ranked(returns, metric)
    grid = f"{len(entries):,} settings × " if len(entries) > 1 else ""
    lines = [
        f"{request.agent} on {request.task}: {grid}{request.seeds:,} seeds × {request.episodes:,} episodes, "
        f"{run.steps.sum():,} steps on {run.machines[-1]['device']}.",
        f"Frozen greedy policies, {request.evaluation_episodes:,} fresh starts a seed:"
        if metric.frozen
        else "Training episodes, since there was no evaluation:",
    ]
    phase = "frozen" if metric.frozen else "training"
    rows = [
        [
            entry.label if grid else request.agent,
            f"{returns[entry].mean():.1f}",
            f"{np.median(returns[entry]):.1f}",
            f"{returns[entry].min():.1f}",
            f"{np.median(entry.means(METRICS[f'{phase}-steps'])):.1f}",
            f"{entry.means(METRICS[f'{phase}-success']).mean():.1%}",
            entry.diverged.sum(),
        ]
        for entry in best_first[:MOST_ROWS]
    ]
    header = ["setting", "mean return", "median seed", "worst seed", "median steps", "success", "diverged"]
    lines.append(table(header, rows))
    if len(entries) > MOST_ROWS:
        lines.append(
            f"Best {MOST_ROWS} of {len(entries):,} settings; {run.diverged.sum():,} seeds diverged in all."
        )
    return "\n".join(lines + notes(run, [entry.label for entry in entries]))


def draw_learning_curve(run: Run, path: Path) -> None:
    """Save the training curves of the best settings of `run`."""
    metric = choose_metric(None, [run])
    learning_curves(ranked(scores(entries_of([run]), metric), metric), metric, path)
