"""Koike, Lee and Abe, section 2.2: regression of the cross function."""

import numpy as np

from lwr_jax.experiments.cross_sweep import SAMPLES_BETWEEN_TESTS, Trials
from lwr_jax.experiments.findings import Claim, Finding, Measurement, claim, relative
from lwr_jax.experiments.study import Study
from lwr_jax.lwr import cross
from lwr_jax.plots.curves import draw_curves
from lwr_jax.plots.regression import draw_fitted_fields, surfaces_figure
from lwr_jax.plots.style import panels
from lwr_jax.sweeps.statistics import Interval, interval

PLACEMENTS = ("random", "grid")
PAPER_ERRORS = {
    "least squares": {"random": 0.0281, "grid": 0.0429},
    "least squares, shifted target": {"random": 0.0282, "grid": 0.0336},
    "delta rule, 10,000 samples": {"random": 0.0470, "grid": 0.0544},
    "delta rule, 20,000 samples": {"random": 0.0361, "grid": 0.0421},
}
PAPER_VARIANCES = {"random": 1.51e-5, "grid": 2.66e-6}
PLAIN, SHIFTED, DELTA, LONG_DELTA = PAPER_ERRORS


def _errors(study: Study, row: str, placement: str) -> np.ndarray:
    """One cell of the tables, as nMSE [seed]."""
    rule = "delta" if row in (DELTA, LONG_DELTA) else "least-squares"
    trials = study.trials(placement, rule, cross.PAPER_SHIFT if row == SHIFTED else (0.0, 0.0))
    samples = 20_000 if row == LONG_DELTA else 10_000
    return trials.errors[:, samples // SAMPLES_BETWEEN_TESTS - 1].astype(float)


def _table(study: Study, title: str, method: str, rows: list[str], claims: list[Claim]) -> Finding:
    cells = {(row, placement): _errors(study, row, placement) for row in rows for placement in PLACEMENTS}
    measurements = [
        Measurement(f"nMSE, {row}, {placement}", PAPER_ERRORS[row][placement], interval(errors))
        for (row, placement), errors in cells.items()
    ]
    numbers = {
        measurement.what: errors for measurement, errors in zip(measurements, cells.values(), strict=True)
    }
    return Finding(title, method, measurements, claims, numbers=numbers)


def table_1(study: Study) -> Finding:
    """Table 1: units placed at random against a grid."""
    random, grid = (_errors(study, PLAIN, placement) for placement in PLACEMENTS)
    claims = [
        claim("Random placement is more accurate than a grid.", "nMSE, random − grid", random - grid, high=0),
        claim("One pass falls short of the 0.02 of Lewandowski et al.", "nMSE, random", random, low=0.02),
    ]
    method = "One pass over 10,000 noisy points; nMSE against the noise-free function on a 41 × 41 grid."
    return _table(study, "Table 1: placement of the units", method, [PLAIN], claims)


def variance(study: Study) -> Finding:
    """The variance over seeds of those two placements."""
    errors = {placement: _errors(study, PLAIN, placement) for placement in PLACEMENTS}
    random, grid = spreads = [interval(values, "variance") for values in errors.values()]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = Interval(random.estimate / grid.estimate, random.low / grid.high, random.high / grid.low)
    text = "Random placement's nMSE has over five times the variance of the grid's."
    return Finding(
        "Variance over seeds",
        "The runs of Table 1. The ratio's interval joins the far ends of the two, so it is conservative.",
        [
            Measurement(f"variance of nMSE, {p}", PAPER_VARIANCES[p], s)
            for p, s in zip(errors, spreads, strict=True)
        ],
        [Claim(text, "variance, random / grid", ratio, len(errors["grid"]), low=5)],
        numbers=errors,
    )


def table_2(study: Study) -> Finding:
    """Table 2: a shifted target."""
    random, grid = (relative(_errors(study, SHIFTED, p), _errors(study, PLAIN, p)) for p in PLACEMENTS)
    claims = [
        claim("The shift hardly changes random placement.", "relative change of nMSE", random, -0.1, 0.1),
        claim("The shift improves the grid.", "relative change of nMSE", grid, high=0),
    ]
    method = "As Table 1, and again from scratch with the target moved by (0.1, 0.15)."
    return _table(study, "Table 2: a shifted target", method, [PLAIN, SHIFTED], claims)


def table_3(study: Study) -> Finding:
    """Table 3: the delta rule."""
    plain, short, long = (
        np.mean([_errors(study, row, p) for p in PLACEMENTS], axis=0) for row in (PLAIN, DELTA, LONG_DELTA)
    )
    claims = [
        claim(
            "The delta rule converges more slowly.", "nMSE at 10,000, delta − least squares", short - plain, 0
        ),
        claim("It improves with twice the data.", "delta rule's nMSE, 20,000 − 10,000", long - short, high=0),
        claim(
            "With twice the data it equals least squares.",
            "relative excess of nMSE",
            relative(long, plain),
            high=0.3,
        ),
    ]
    method = (
        "Eq. 10 in place of eq. 5. The claims average both placements. "
        "'Equals' allows 30% more error, since the paper's own table has 28%."
    )
    return _table(study, "Table 3: the delta rule", method, [PLAIN, DELTA, LONG_DELTA], claims)


def targets(study: Study) -> Finding:
    """Figs. 3 and 5: the two target surfaces."""
    points = cross.grid(side := 101)
    shifts = {"Eq. 8": (0.0, 0.0), "Eq. 9: shifted by (0.1, 0.15)": cross.PAPER_SHIFT}
    heights = {title: np.reshape(cross.cross(points, shift), (side, side)) for title, shift in shifts.items()}
    figure = surfaces_figure(np.reshape(points, (side, side, 2)), heights)
    return Finding("Figs. 3 and 5: the targets", "Without noise.", figure=figure, numbers=heights)


def _travel(trials: Trials) -> np.ndarray:
    return np.linalg.norm(trials.centers - trials.first_centers, axis=1).mean(-1)


def fields(study: Study) -> Finding:
    """Fig. 4: receptive fields at w = 0.5."""
    figure, axes = panels(1, 2, (5.2, 4.8))
    points = np.reshape(cross.grid(101), (101, 101, 2))
    trials = {placement: study.trials(placement) for placement in PLACEMENTS}
    for panel, (placement, learnt) in zip(axes, trials.items(), strict=True):
        typical = np.argsort(learnt.errors[:, -1])[len(learnt.errors) // 2]
        draw_fitted_fields(
            panel, points, np.asarray(cross.cross(points)), learnt.centers[typical], learnt.metric[typical]
        )
        panel.set_title(f"{placement.capitalize()} placement")
    travel = {placement: _travel(learnt) for placement, learnt in trials.items()}
    return Finding(
        "Fig. 4: receptive fields",
        "Each unit's contour w = 0.5 after learning, for the seed of median nMSE.",
        [Measurement(f"mean distance a centre moved, {p}", None, interval(d)) for p, d in travel.items()],
        [
            claim(
                "Units move less on a grid.",
                "distance, grid − random",
                travel["grid"] - travel["random"],
                high=0,
            )
        ],
        figure,
        {f"{p} {name}": array for p, learnt in trials.items() for name, array in learnt._asdict().items()},
    )


def error_curves(study: Study) -> Finding:
    """Fig. 6: the error while learning."""
    rules = {"least squares": "least-squares", "delta rule": "delta"}
    errors = {
        f"{name}, {p}": study.trials(p, rule).errors for name, rule in rules.items() for p in PLACEMENTS
    }
    figure, (panel,) = panels()
    curves = {label: (SAMPLES_BETWEEN_TESTS * (1 + np.arange(e.shape[1])), e) for label, e in errors.items()}
    draw_curves(panel, curves, "samples", "nMSE: mean and 95% interval")
    panel.set_yscale("log")
    late = slice(5_000 // SAMPLES_BETWEEN_TESTS, 10_000 // SAMPLES_BETWEEN_TESTS)
    plain, delta = (
        np.mean(
            [np.abs(np.diff(np.log(errors[f"{name}, {p}"][:, late]))).mean(1) for p in PLACEMENTS], axis=0
        )
        for name in rules
    )
    return Finding(
        "Fig. 6: nMSE while learning",
        f"Oscillation is the mean size of the change in log nMSE over {SAMPLES_BETWEEN_TESTS} samples, "
        "between samples 5,000 and 10,000.",
        claims=[
            claim("The delta rule oscillates more.", "oscillation, delta − least squares", delta - plain, 0)
        ],
        figure=figure,
        numbers=errors,
    )
