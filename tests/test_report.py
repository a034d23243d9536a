import csv

import numpy as np
import pytest
from scipy import integrate, stats

import lwr_jax
from lwr_jax.sweeps.statistics import interval

CAR = ("mountain-car-paper", "lwr-paper-fixed")


@pytest.mark.parametrize("statistic", ["mean", "median", "iqm"])
@pytest.mark.parametrize(
    ("distribution", "seeds", "least"),
    [(stats.norm(), 10, 0.92), (stats.norm(), 40, 0.92), (stats.expon(), 40, 0.91)],
)
def test_intervals_cover_the_true_value_about_95_times_in_100(statistic, distribution, seeds, least):
    middle = 2 * integrate.quad(distribution.ppf, 0.25, 0.75)[0]
    truth = {"mean": distribution.mean(), "median": distribution.median(), "iqm": middle}[statistic]
    _, low, high = interval(distribution.rvs((600, seeds), random_state=0), statistic)
    assert least <= np.mean((low <= truth) & (truth <= high)) <= 0.985


def test_one_seed_gives_no_interval():
    estimate, low, high = interval([3.0])
    assert estimate == 3 and np.isnan(low) and np.isnan(high)


@pytest.fixture(scope="module")
def grid():
    return lwr_jax.sweep(*CAR, seeds=12, episodes=40, settings={"alpha": [0.005, 0.1, 50.0]})


def test_settings_are_ranked_and_paired_and_diverged_seeds_shown(grid):
    result = lwr_jax.report(grid, metric="training-steps")
    assert [(row.label, row.seeds, row.diverged) for row in result.rows] == [
        ("alpha=0.1", 12, 0),
        ("alpha=0.005", 12, 0),
        ("alpha=50.0", 12, 12),
    ]
    scores = grid.steps.mean(-1)
    assert result.rows[0].mean.estimate == pytest.approx(scores[1].mean())
    assert result.comparisons[0].difference == pytest.approx(interval(scores[0] - scores[1]))
    assert result.comparisons[0].verdict == "worse" and "Diverged seeds are included" in str(result)


def test_a_score_that_is_not_finite_counts_as_the_worst():
    run = lwr_jax.sweep(*CAR, seeds=4, episodes=2, evaluation_episodes=1)
    run.evaluation.returns[0, :, 0] = [-10, -20, -30, np.nan]
    assert lwr_jax.report(run).rows[0].mean.estimate == -22.5


def test_split_sweeps_are_pooled_and_others_paired_on_shared_seeds():
    first, second = (lwr_jax.sweep(*CAR, seeds=4, first_seed=s, episodes=5) for s in (0, 4))
    other = lwr_jax.sweep(*CAR, seeds=4, first_seed=6, episodes=6)
    result = lwr_jax.report([first, second, other])
    assert sorted(row.seeds for row in result.rows) == [4, 8]
    assert [(c.seeds, c.verdict) for c in result.comparisons] == [(2, "undecided")]


def test_files_hold_the_numbers_and_names_stay_text(tmp_path):
    name = "=1+1|<b>$x^$"
    run = lwr_jax.sweep(*CAR, seeds=3, episodes=4, settings={"alpha": [0.05, 0.1]}, out=tmp_path / name)
    result = lwr_jax.report(
        tmp_path / name, lwr_jax.sweep(*CAR, seeds=1, episodes=1), out=tmp_path / "out", episodes_csv=True
    )
    assert {path.name for path in result.files if path.stat().st_size} == {
        *("report.md", "learning-curves.png", "sensitivity.png", "seeds.csv", "episodes.csv")
    }
    with (tmp_path / "out" / "episodes.csv").open() as file:
        rows = [
            row for row in csv.DictReader(file) if row["run"] == "'" + name and row["phase"] == "training"
        ]
    assert [int(row["steps"]) for row in rows] == run.steps.ravel().tolist()
    assert r"=1+1\|\<b\>\$x^\$" in (tmp_path / "out" / "report.md").read_text()
