"""Run folders that release 0.1.0 wrote open whole, and go on."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import lwr_jax

ARCHIVE = Path(__file__).parent / "fixtures" / "runs-0.1.zip"
with zipfile.ZipFile(ARCHIVE) as archive:
    EXPECTED = json.loads(archive.read("expected.json"))
INTERRUPTED = {"seeds": 3, "episodes": 40, "dtype": "float64"}


@pytest.fixture
def released(tmp_path):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", EXPECTED)
def test_a_finished_run_has_the_same_results_and_policies(name, released):
    run, expected = lwr_jax.load(released / name), EXPECTED[name]
    assert run.steps.tolist() == expected["steps"] and run.settings == expected["settings"]
    assert run.evaluation.returns.tolist() == expected["evaluation_returns"]
    for setting, policy in enumerate(expected["policies"]):
        np.testing.assert_allclose(
            run.policy(0, setting)(policy["observations"]), policy["actions"], atol=1e-3
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["car-planning", "car-methods", "pendulum", "kfm"])
def test_a_finished_run_goes_on_learning(name, released):
    more = lwr_jax.sweep(EXPECTED[name]["task"], start=released / name, episodes=2, evaluation_episodes=0)
    assert not more.diverged.any() and more.settings == EXPECTED[name]["settings"]
    assert more.history.steps[..., :-2].tolist() == EXPECTED[name]["steps"]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (
            "car-planning",
            {"episodes": 12, "settings": {"nodes": 1024, "units": 36}, "evaluation_episodes": 2},
        ),
        ("continued", {"episodes": 3, "start": "car-tabular"}),
    ],
)
def test_the_command_that_made_a_run_still_finds_it(name, arguments, released, monkeypatch):
    monkeypatch.chdir(released)
    run = lwr_jax.sweep("mountain-car", seeds=1, out=name, **arguments)
    assert run.steps.tolist() == EXPECTED[name]["steps"]


def test_an_interrupted_run_resumes_to_the_uninterrupted_result(released):
    (saved,) = (released / "interrupted" / "seeds").glob("partial-*")
    with np.load(saved) as file:
        arrays = dict(file)
    assert not arrays["ended"].all()
    # A mark on an episode under way shows that the saved progress is used, not trained again.
    arrays["totals.returns"][0] += 7
    np.savez(saved, **arrays)
    run = lwr_jax.sweep("mountain-car-paper", "lwr-paper", **INTERRUPTED, out=released / "interrupted")
    assert run.returns[0, 0, 0] == 7 - run.steps[0, 0, 0]
    np.testing.assert_array_equal(run.steps, np.load(released / "uninterrupted-steps.npy"))
    np.testing.assert_allclose(
        run.state(2).values.coefficients, np.load(released / "uninterrupted-coefficients.npy"), atol=1e-9
    )
    np.testing.assert_array_equal(lwr_jax.load(released / "interrupted").steps, run.steps)


def test_seeds_can_be_added_to_a_released_run(released):
    arguments = {"seeds": 3, "episodes": 6, "settings": {"bins": 12}, "evaluation_episodes": 2}
    run = lwr_jax.sweep("mountain-car", "tabular", **arguments, out=released / "car-tabular")
    assert run.steps.shape == (1, 3, 6)
    assert lwr_jax.load(run.folder).steps[:, :1].tolist() == EXPECTED["car-tabular"]["steps"]
