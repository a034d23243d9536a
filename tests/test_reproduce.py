import re

import numpy as np
import pytest

from lwr_jax import UsageError
from lwr_jax.experiments.findings import claim
from lwr_jax.experiments.reproduce import EXPERIMENTS, reproduce
from tests.helpers import finish


@pytest.mark.parametrize(
    ("mean", "seeds", "verdict"),
    [
        (0.5, 50, "holds"),
        (2, 50, "does not hold"),
        (-1, 50, "does not hold"),
        (1, 50, "undecided"),
        (0.5, 3, "undecided"),
    ],
)
def test_a_verdict_follows_the_interval(mean, seeds, verdict):
    assert claim("", "", mean + np.linspace(-0.1, 0.1, seeds), low=0, high=1).verdict == verdict


@pytest.mark.slow
def test_every_experiment_is_reported_with_its_figure_and_numbers(tmp_path):
    findings = reproduce(out=tmp_path, seeds=2, episodes=12)
    report = (tmp_path / "report.md").read_text()
    assert list(findings) == list(EXPERIMENTS)
    assert sorted(re.findall(r"\]\((.*)\)", report)) == sorted(path.name for path in tmp_path.glob("*.png"))
    for name, finding in findings.items():
        assert all(claim.text in report for claim in finding.claims)
        with np.load(tmp_path / f"{name}.npz") as numbers:
            assert numbers and all(np.isfinite(array).all() for array in numbers.values())
        for axes in finding.figure.axes if finding.figure else ():
            assert axes.get_label() == "<colorbar>" or (axes.get_xlabel() and axes.get_ylabel())
    with pytest.raises(UsageError, match="not empty"):
        reproduce(["targets"], tmp_path)


@pytest.mark.slow
def test_least_squares_is_as_accurate_as_the_paper_and_table_3s_trend_shows(tmp_path):
    findings = reproduce(["table-2", "table-3"], tmp_path, seeds=16)
    assert [cell.ours.high <= cell.paper for cell in findings["table-2"].measurements] == [True] * 4
    assert [claim.verdict for claim in findings["table-3"].claims[:2]] == ["holds"] * 2


@pytest.mark.slow
def test_regression_settings_sweep_from_the_command_line(python, tmp_path):
    command = ("-m", "lwr_jax", "reproduce", "table-1", "--seeds", 3, "--set", "forgetting=0.9,0.999")
    assert "forgetting=0.999" in finish(python(*command, "--out", "r"))[0]
    hasty, steady = (
        np.load(tmp_path / "r" / f"table-1-{n}.npz")["nMSE, least squares, grid"] for n in (1, 2)
    )
    assert hasty.shape == (3,) and (hasty > steady).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"names": ["table-9"]}, "unknown experiment 'table-9'"),
        ({"names": ["fig-8"], "settings": {"alpha": 0.1}}, "settings apply only to"),
        ({"settings": {"units": 50}}, "such as 49 or 64"),
        ({"settings": {"rule": "delta"}}, "rule cannot be set"),
        ({"seeds": 1}, "at least 2"),
    ],
)
def test_mistakes_are_refused_at_once(arguments, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        reproduce(out=tmp_path / "r", **arguments)
    assert not any(tmp_path.iterdir())
