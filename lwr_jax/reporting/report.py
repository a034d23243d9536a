"""`lwr_jax.report`: statistics over seeds, a ranking, paired comparisons, figures and CSV."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.reporting import exports
from lwr_jax.reporting.entries import Entry, Metric, choose_metric, entries_of, ranked, scores
from lwr_jax.reporting.pictures import draw_agent
from lwr_jax.reporting.text import literal, table
from lwr_jax.sweeps.run import Run, load
from lwr_jax.sweeps.statistics import FEWEST_SEEDS, Interval, interval
from lwr_jax.sweeps.storage.folder import writing

Source = Run | str | os.PathLike[str]


class Row(NamedTuple):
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
    metric: Metric
    rows: list[Row]  # task by task, best first
    comparisons: list[Comparison]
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
) -> Report:
    """Rank and compare every setting of the runs. Runs that differ only in their seeds are pooled.

    Args:
        runs: runs or run folders, one by one or as a list.
        out: a folder for `report.md`, the figures and `seeds.csv`. Without it nothing is written.
        metric: frozen- or training-, then return, steps or success. The default is frozen-return.
        episodes_csv: also write `episodes.csv`, with a row for every episode.
    """
    sources = [*([runs] if isinstance(runs, Run | str | os.PathLike) else runs), *more]
    if not sources:
        raise UsageError("a report needs at least one run")
    loaded = [source if isinstance(source, Run) else load(source) for source in sources]
    chosen, entries = choose_metric(metric, loaded), entries_of(loaded)
    score = scores(entries, chosen)
    rows = {entry: _row(entry, score[entry]) for entry in ranked(score, chosen)}
    best = {entry.task: entry for entry in reversed(rows)}
    comparisons = [_compare(e, best[e.task], score, chosen) for e in rows if e is not best[e.task]]
    result = Report(chosen, list(rows.values()), comparisons, [])
    if out is not None:
        with writing(folder := Path(out).expanduser()):
            folder.mkdir(parents=True, exist_ok=True)
            drawable = len(loaded) == 1 and loaded[0].can_rebuild
            result.files = _write(result, rows, draw_agent(loaded[0], folder) if drawable else [], folder)
            result.files.append(exports.write_seeds(entries, folder / "seeds.csv"))
            if episodes_csv:
                result.files.append(exports.write_episodes(entries, folder / "episodes.csv"))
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


def _write(result: Report, rows: dict[Entry, Row], of_agent: list[Path], folder: Path) -> list[Path]:
    from lwr_jax.reporting import figures  # Matplotlib is loaded only to draw.

    means = {entry: row.mean for entry, row in rows.items()}
    drawn = (
        figures.learning_curves(list(rows), result.metric, folder / "learning-curves.png"),
        figures.sensitivity(means, result.metric, folder / "sensitivity.png"),
    )
    pictures = [path for path in drawn if path] + of_agent
    links = "".join(f"\n\n![{path.stem}]({path.name})" for path in pictures)
    (folder / "report.md").write_text(f"# Report\n\n{result}{links}\n", encoding="utf-8")
    return [folder / "report.md", *pictures]
