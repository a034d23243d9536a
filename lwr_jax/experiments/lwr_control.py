"""Koike, Lee and Abe, section 3.4: Mountain Car."""

import numpy as np

from lwr_jax.experiments.findings import Claim, Finding, Measurement, claim, relative
from lwr_jax.experiments.study import Study
from lwr_jax.plots.control import portrait_figure
from lwr_jax.plots.curves import draw_curves
from lwr_jax.plots.style import panels
from lwr_jax.reporting.control import portrait
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.statistics import interval

TASK = "mountain-car-paper"
WINDOWS = ((11, 50), (151, 200), (401, 500))


def _mean_steps(run: Run) -> np.ndarray:
    return run.steps[0].mean(-1)


def _curves(title: str, method: str, runs: dict[str, Run], claims: list[Claim]) -> Finding:
    figure, (panel,) = panels(size=(7.2, 4.4))
    steps = {label: run.steps[0] for label, run in runs.items()}
    draw_curves(
        panel,
        {label: (1 + np.arange(values.shape[1]), values) for label, values in steps.items()},
        "training episode",
        "steps to the goal: mean and 95% interval",
    )
    panel.set_ylim(bottom=0)
    measurements = []
    for label, run in runs.items():
        for first, last in WINDOWS:
            if last <= run.request.episodes:
                window = interval(steps[label][:, first - 1 : last].mean(-1))
                measurements.append(Measurement(f"steps in episodes {first}–{last}, {label}", None, window))
        frozen = interval(run.evaluation.steps[0].mean(-1), "median")
        measurements.append(Measurement(f"frozen steps of the median seed, {label}", None, frozen))
    return Finding(title, method, measurements, claims, figure, steps)


def table_against_lwr(study: Study) -> Finding:
    """Fig. 8: learning curves of a table and of LWR."""
    runs = {
        "30 × 30 table": study.run(TASK, "tabular"),
        "LWR": study.run(TASK, "lwr-paper"),
        "LWR, slopes in raw units": study.run(TASK, "lwr-paper", slopes="raw"),
    }
    table, lwr, raw = map(_mean_steps, runs.values())
    claims = [
        claim("LWR converges faster than the table.", "mean steps, LWR − table", lwr - table, high=0),
        claim(
            "It does so too with its slopes in raw units.",
            "mean steps, LWR − table",
            raw - table,
            high=0,
        ),
    ]
    method = (
        "Episodes end after 2,000 steps. `lwr-paper` measures d in eq. 4 in initial field widths, which the "
        "paper does not mention; the third curve has raw units. Claims average all training episodes."
    )
    return _curves("Fig. 8: a table against LWR", method, runs, claims)


def fixed_against_adapting(study: Study) -> Finding:
    """Fig. 11: learning curves with and without eq. 6 and 7."""
    runs = {
        "fields adapting": study.run(TASK, "lwr-paper"),
        "fields fixed": study.run(TASK, "lwr-paper-fixed"),
    }
    change = relative(*map(_mean_steps, runs.values()))
    claims = [
        claim("Adapting the fields makes no difference.", "relative change of steps", change, -0.05, 0.05)
    ]
    method = "With and without eq. 6 and 7. 'No difference' is within 5% over all training episodes."
    return _curves("Fig. 11: fixed against adapting fields", method, runs, claims)


def value_function(study: Study) -> Finding:
    """Figs. 9 and 10: the learnt fields and values."""
    run = study.run(TASK, "lwr-paper")
    fields = [run.state(seed).values.fields for seed in range(len(run.seeds))]
    centers, metric, scale = (np.array(arrays, float) for arrays in zip(*fields, strict=True))
    # The slopes' scale is √D₀, so this is each field's area over its first, as [seed, action, unit].
    growth = scale.prod(-1)[..., None] / np.sqrt(np.linalg.det(np.moveaxis(metric, -1, 2)))
    largest, smallest = growth.max((1, 2)), growth.min((1, 2))
    typical = run.median_seed()
    return Finding(
        "Figs. 9 and 10: learnt fields and value function",
        "`lwr-paper` after training. The picture shows the seed of median frozen steps.",
        [
            Measurement("largest field's area over its first", None, interval(largest)),
            Measurement("smallest field's area over its first", None, interval(smallest)),
        ],
        [claim("Some fields grow much wider.", "largest area over its first", largest, low=2)],
        portrait_figure(portrait(run, typical), f"lwr-paper, seed {run.seeds[typical]}"),
        {"centers": centers, "metric": metric},
    )
