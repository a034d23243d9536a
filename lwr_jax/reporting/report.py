"""`lwr_jax.report`: statistics over seeds, a ranking, paired comparisons, figures and CSV."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lwr_jax.api import load
from lwr_jax.config import Allowed
from lwr_jax.errors import UsageError
from lwr_jax.files import expanded
from lwr_jax.reporting import exports
from lwr_jax.reporting.entries import Entry, Metric, choose_metric, entries_of, ranked, scores, setting_labels
from lwr_jax.reporting.notes import notes
from lwr_jax.reporting.publishing import published
from lwr_jax.reporting.text import literal, table
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.statistics import FEWEST_SEEDS, Interval, interval

Source = Run | str | os.PathLike[str]


class Row(NamedTuple):
    """The statistics of one setting's seeds."""

    label: str
    task: str
    settings: dict[str, Any]
    seeds: int
    diverged: int
    mean: Interval
    median: Interval
    iqm: Interval


class Comparison(NamedTuple):
    """A setting against the best on its task, seed by seed."""

    label: str
    best: str
    seeds: int  # that both have
    difference: Interval | None  # the mean of this less the best
    verdict: str


@dataclasses.dataclass
class Report:
    """What `report` found. Printing it gives the text of `report.md`."""

    metric: Metric
    rows: list[Row]  # task by task, best first
    comparisons: list[Comparison]
    notes: list[str]  # such as that observations left their box, or that nothing was learnt
    files: list[Path]

    def __str__(self) -> str:
        parts = [f"Score of a seed: mean {self.metric.description}. Brackets hold 95% bootstrap intervals."]
        for task in dict.fromkeys(row.task for row in self.rows):
            rows = enumerate((row for row in self.rows if row.task == task), 1)
            header = ["rank", "setting", "seeds", "diverged", "mean", "median", "interquartile mean"]
            parts += [f"## {literal(task)}", table(header, ([n, literal(r.label), *r[3:]] for n, r in rows))]
        if any(row.diverged for row in self.rows):
            parts.append(
                "Diverged seeds are included. One without a finite score counts as its task's worst."
            )
        parts += map(literal, self.notes)
        if self.comparisons:
            header = ["setting", "against", "shared seeds", "mean difference", "verdict"]
            cells = (
                [literal(c.label), literal(c.best), c.seeds, c.difference or "", c.verdict]
                for c in self.comparisons
            )
            parts += ["## Paired with the best", table(header, cells)]
            parts.append(
                "The best was picked on these seeds, and the intervals are not corrected for the number of "
                "comparisons. Confirm a choice on other seeds."
            )
        return "\n\n".join(parts)


def report(
    runs: Source | Sequence[Source],
    *more: Source,
    out: str | os.PathLike[str] | None = None,
    metric: str | None = None,
    episodes_csv: bool = False,
    format: str = "png",
    against: str = "episodes",
    history: bool = False,
) -> Report:
    """Rank and compare every setting of the runs. Runs that differ only in their seeds are pooled.

    Args:
        runs: runs or run folders, one by one or as a list.
        out: a folder for `report.md`, the figures and `seeds.csv`. Without it nothing is written.
        metric: frozen- or training-, then return, steps or success. The default is frozen-return.
        episodes_csv: also write `episodes.csv`, with a row for every episode.
        format: of the figures: png, pdf or svg.
        against: whether curves are drawn against training "episodes" or "steps".
        history: start a continued run's curve with the runs that it goes on from.

    Returns:
        The ranking, the comparisons, and the files that were written.
    """
    format = Allowed(choices=("png", "pdf", "svg")).convert("format", str, str(format).lower().lstrip("."))
    against = Allowed(choices=("episodes", "steps")).convert("against", str, against)
    sources = [*([runs] if isinstance(runs, Run | str | os.PathLike) else runs), *more]
    if not sources:
        raise UsageError("a report needs at least one run")
    loaded = [source if isinstance(source, Run) else load(source) for source in sources]
    chosen, entries = choose_metric(metric, loaded), entries_of(loaded)
    score = scores(entries, chosen)
    rows = {entry: _row(entry, score[entry]) for entry in ranked(score, chosen)}
    best = {entry.task: entry for entry in reversed(rows)}
    comparisons = [_compare(e, best[e.task], score, chosen) for e in rows if e is not best[e.task]]
    remarks = [
        f"{entry.name}: " * (len(loaded) > 1) + line
        for entry in entries
        if entry.setting == 0
        for run in entry.runs
        for line in notes(run, setting_labels(run.settings))
    ]
    result = Report(chosen, list(rows.values()), comparisons, remarks, [])
    if out is not None:
        with published(folder := expanded(out)) as draft:
            pictures = _draw(loaded, rows, chosen, draft, format, against, history)
            # A page can link a PDF, but not show it.
            links = "".join(
                f"\n\n{'!' * (path.suffix != '.pdf')}[{path.stem}]({path.name})" for path in pictures
            )
            (draft / "report.md").write_text(f"# Report\n\n{result}{links}\n", encoding="utf-8")
            tables = [exports.write_seeds(entries, draft / "seeds.csv")]
            if episodes_csv:
                tables.append(exports.write_episodes(entries, draft / "episodes.csv"))
        result.files = [folder / path.name for path in (draft / "report.md", *pictures, *tables)]
    return result


def _row(entry: Entry, score: np.ndarray) -> Row:
    intervals = (interval(score, statistic) for statistic in ("mean", "median", "iqm"))
    return Row(entry.label, entry.task, entry.settings, len(score), int(entry.diverged.sum()), *intervals)


def _compare(entry: Entry, best: Entry, score: dict[Entry, np.ndarray], metric: Metric) -> Comparison:
    shared, mine, theirs = np.intersect1d(entry.seeds, best.seeds, return_indices=True)
    if not len(shared):
        return Comparison(entry.label, best.label, 0, None, "no seeds to pair")
    difference = interval(score[entry][mine] - score[best][theirs])
    decided = len(shared) >= FEWEST_SEEDS and (difference.low > 0 or difference.high < 0)
    better = (difference.estimate > 0) == metric.higher_is_better
    verdict = "undecided" if not decided else "better" if better else "worse"
    return Comparison(entry.label, best.label, len(shared), difference, verdict)


def _draw(
    runs: list[Run],
    rows: dict[Entry, Row],
    metric: Metric,
    folder: Path,
    suffix: str,
    against: str,
    history: bool,
) -> list[Path]:
    from lwr_jax.reporting import figures, pictures  # Matplotlib is loaded only to draw.

    drawn: list[Path | None] = [
        figures.learning_curves(list(rows), metric, folder / f"learning-curves.{suffix}", against, history)
    ]
    if scored := [entry for entry in rows if entry.runs[0].request.checkpoints]:
        drawn.append(
            figures.learning_curves(scored, metric, folder / f"frozen-curves.{suffix}", against, frozen=True)
        )
    means = {entry: row.mean for entry, row in rows.items()}
    drawn.append(figures.sensitivity(means, metric, folder / f"sensitivity.{suffix}"))
    if len(runs) == 1 and runs[0].can_rebuild:
        drawn += pictures.draw_agent(runs[0], folder, suffix)
    return [path for path in drawn if path]
