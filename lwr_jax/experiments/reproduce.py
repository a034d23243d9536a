"""`lwr-jax reproduce`: run experiments by name and write their report."""

import dataclasses
import itertools
import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from lwr_jax import lwr
from lwr_jax.config import Allowed
from lwr_jax.errors import UsageError, unknown
from lwr_jax.experiments import kfm_parking, lwr_control, lwr_regression
from lwr_jax.experiments.findings import Finding
from lwr_jax.experiments.study import FIRST_SEED, LWR_SEEDS, PARKING_SEEDS, REGRESSION, Study
from lwr_jax.files import expanded, writing
from lwr_jax.lwr.placement import grid_side
from lwr_jax.reporting.text import table, write_csv
from lwr_jax.sweeps.design import episode_count
from lwr_jax.sweeps.settings import grid
from lwr_jax.sweeps.storage.manifest import describe_machine

REGRESSION_EXPERIMENTS: dict[str, Callable[[Study], Finding]] = {
    "table-1": lwr_regression.table_1,
    "variance": lwr_regression.variance,
    "table-2": lwr_regression.table_2,
    "table-3": lwr_regression.table_3,
    "targets": lwr_regression.targets,
    "fields": lwr_regression.fields,
    "error-curves": lwr_regression.error_curves,
}
EXPERIMENTS = REGRESSION_EXPERIMENTS | {
    "table-against-lwr": lwr_control.table_against_lwr,
    "value-function": lwr_control.value_function,
    "fixed-against-adapting": lwr_control.fixed_against_adapting,
    "parking-paths": kfm_parking.paths,
    "winners": kfm_parking.winners,
    "moved-garage": kfm_parking.moved_garage,
}
# Also by the numbers that the LWR paper gives its figures, and the KFM paper its Fig. 2.
FIGURES = {
    2: "parking-paths",
    3: "targets",
    4: "fields",
    5: "targets",
    6: "error-curves",
    8: "table-against-lwr",
}
FIGURES |= {9: "value-function", 10: "value-function", 11: "fixed-against-adapting"}
ALIASES = {f"fig-{number}": name for number, name in FIGURES.items()}
MAX_SEEDS = 100_000


def reproduce(
    names: Sequence[str] = (),
    out: str | os.PathLike[str] = "reproduction",
    *,
    seeds: int | str | None = None,
    first_seed: int | str | None = None,
    episodes: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> dict[str, Finding]:
    """Compute the named experiments (by default all) and write their report in the new folder `out`.

    `settings` are those of `lwr.Config`. They apply to the regression experiments, which are repeated for
    each point of a grid. `episodes` applies to the others.
    """
    chosen = _choose([names] if isinstance(names, str) else names, bool(settings))
    base = Study(
        None if seeds is None else Allowed(2, MAX_SEEDS).convert("seeds", int, seeds),
        Allowed(0, 2**32 - MAX_SEEDS).convert(
            "first_seed", int, FIRST_SEED if first_seed is None else first_seed
        ),
        None if episodes is None else episode_count("episodes", episodes, 1, 1),
    )
    points = _regression_grid(settings or {})
    folder = expanded(out)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise UsageError(f"{folder} is not empty; choose another folder")

    began, findings = time.perf_counter(), {}
    with tqdm(total=len(points) * len(chosen), unit=" experiments", disable=not progress) as bar:
        for number, (config, values) in enumerate(points, 1):
            study = dataclasses.replace(base, regression=config)
            for name in chosen:
                bar.set_postfix_str(name)
                finding = findings[f"{name}-{number}" if len(points) > 1 else name] = EXPERIMENTS[name](study)
                finding.title += "".join(f", {key}={value}" for key, value in values.items())
                bar.update()
    with writing(folder):
        _write(findings, _preamble(base, points[0][0], time.perf_counter() - began), folder)
    return findings


def _choose(names: Sequence[str], regression_only: bool) -> list[str]:
    allowed = REGRESSION_EXPERIMENTS if regression_only else EXPERIMENTS
    chosen = list(dict.fromkeys(ALIASES.get(name.lower(), name.lower()) for name in names))
    for name in chosen:
        if name not in EXPERIMENTS:
            raise unknown("experiment", name, EXPERIMENTS | ALIASES)
        if name not in allowed:
            raise UsageError(f"settings apply only to {', '.join(allowed)}; for {name}, use `lwr-jax sweep`")
    return chosen or list(allowed)


def _regression_grid(settings: Mapping[str, Any]) -> list[tuple[lwr.Config, dict[str, Any]]]:
    for name in {"placement", "rule"} & settings.keys():
        raise UsageError(f"{name} cannot be set, since the experiments compare its values")
    points = grid(REGRESSION, settings)
    for config, _ in points:
        grid_side(config.units, 2)
    return points


def _preamble(study: Study, regression: lwr.Config, seconds: float) -> str:
    seeds = (
        f"{study.seeds:,} seeds"
        if study.seeds
        else f"{LWR_SEEDS} seeds for LWR and {PARKING_SEEDS} for parking"
    )
    shown = {name: value for name, value in vars(regression).items() if name not in ("placement", "rule")}
    return (
        "# Reproduction\n\n"
        "Koike, Lee and Abe, *Reinforcement learning using the locally weighted regression method*; "
        "Ikeya and Osana, *Realization of Reinforcement Learning using Multi-Winners KFM Associative "
        "Memory*.\n\n"
        f"{seeds}, from seed {study.first_seed:,}; computed in {seconds:.0f} s. Brackets hold 95% "
        "bootstrap intervals over seeds. A claim **holds** if its whole interval meets the criterion, "
        "**does not hold** if none of it does, and is otherwise **undecided**, as it always is with fewer "
        "than 6 seeds. The papers leave settings open, so a verdict is about the method with these.\n\n"
        f"Regression settings, unless a heading names others: `{json.dumps(shown)}`\n\n"
        f"Machine: `{json.dumps(describe_machine())}`"
    )


def measurements_table(finding: Finding) -> str:
    """The paper's figures beside ours, in Markdown."""
    rows = (
        [what, "not given" if paper is None else f"{paper:g}", ours]
        for what, paper, ours in finding.measurements
    )
    return table(["quantity", "paper", "ours"], rows)


def verdicts_table(findings: Mapping[str, Finding]) -> str:
    """Every claim and its verdict, in Markdown."""
    rows = (
        [name, claim.text, claim.verdict] for name, finding in findings.items() for claim in finding.claims
    )
    return table(["experiment", "the paper's claim", "verdict"], rows)


def _write(findings: Mapping[str, Finding], preamble: str, folder: Path) -> None:
    parts = [preamble, "## Verdicts", verdicts_table(findings)]
    for name, finding in findings.items():
        parts += [f"## {finding.title}", f"{finding.method} Raw numbers: `{name}.npz`."]
        if finding.measurements:
            parts.append(measurements_table(finding))
        if finding.claims:
            rows = ([claim.text, claim.criterion, claim.found, claim.verdict] for claim in finding.claims)
            parts.append(table(["claim", "criterion", "found", "verdict"], rows))
        if finding.figure:
            finding.figure.savefig(folder / f"{name}.png")
            parts.append(f"![{finding.title}]({name}.png)")
        np.savez_compressed(folder / f"{name}.npz", **finding.numbers)
    measured = (
        ([name, finding.title, what, paper, *ours] for what, paper, ours in finding.measurements)
        for name, finding in findings.items()
    )
    header = ["experiment", "title", "quantity", "paper", "estimate", "low", "high"]
    write_csv(folder / "measurements.csv", header, itertools.chain.from_iterable(measured))
    (folder / "report.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
