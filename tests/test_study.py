"""What a study needs around a sweep: `train`, frozen curves, metrics, more seeds, tables and figures."""

import csv

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from lwr_jax import UsageError
from lwr_jax.agents import Sarsa
from lwr_jax.agents.values import Table
from lwr_jax.envs import MountainCar
from lwr_jax.reporting.control import portrait
from lwr_jax.sweeps.engine import devices, programs
from tests.helpers import assert_same_run, contents, cpu_only, finish
from tests.tasks import Corridor, Counter

TABLE = Sarsa(values=Table(bins=10, alpha=0.5))


class Measured(Corridor):
    def episode_metrics(self, position):
        return {"end": position, "one": 1}


SIZES = {"seeds": 3, "episodes": 12, "evaluation_episodes": 4, "settings": {"wind": [0.0, 0.1]}}


@pytest.fixture(scope="module")
def run():
    return lwr_jax.sweep(Measured(max_steps=40), TABLE, **SIZES, evaluate_every=5)


@pytest.mark.parametrize(
    ("task", "agent"), [("mountain-car", "lwr-paper"), (Corridor(), Counter())], ids=["car", "own"]
)
def test_train_under_jit_and_vmap_agrees_with_sweep(task, agent):
    run = lwr_jax.sweep(
        task, agent, seeds=3, first_seed=5, episodes=9, dtype="float64", evaluation_episodes=0
    )
    with jax.enable_x64(True):
        keys = jax.vmap(jax.random.key)(jnp.arange(5, 8))
        states, log = jax.jit(jax.vmap(lambda key: lwr_jax.train(task, agent, key, 9)))(keys)
    np.testing.assert_array_equal(log.returns, run.returns[0], strict=True)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(np.asarray(a)[2], b, atol=1e-9), states, run.state(2)
    )


def test_train_takes_traced_settings_and_raw_keys_and_names_mistakes(run):
    def train(wind):
        return lwr_jax.train(Measured(max_steps=40, wind=wind), TABLE, jax.random.PRNGKey(1), 12)[1]

    np.testing.assert_array_equal(jax.vmap(train)(jnp.array([0.0, 0.1])).steps, run.steps[:, 1])
    np.testing.assert_allclose(train(0.1).metrics["end"], run.metrics["end"][1, 1], atol=1e-6)
    car = jax.eval_shape(
        lambda g: lwr_jax.train(MountainCar(gravity=g), "tabular", jax.random.key(0), 2), 0.1
    )
    assert car[1].returns.shape == (2,)
    with pytest.raises(UsageError, match="one random key"):
        lwr_jax.train(Corridor(), TABLE, 0, 3)
    with pytest.raises(UsageError, match="cannot be traced"):
        jax.jit(lambda episodes: lwr_jax.train(Corridor(), TABLE, jax.random.key(0), episodes))(3)


def test_a_curve_is_the_frozen_policy_of_shorter_runs_and_changes_no_training(run):
    assert run.curve.returns.shape == (2, 3, 2) and run.curve.episodes.tolist() == [5, 10]
    assert_same_run(run, lwr_jax.sweep(Measured(max_steps=40), TABLE, **SIZES))
    shorter = lwr_jax.sweep(Measured(max_steps=40), TABLE, **SIZES | {"episodes": 10})
    np.testing.assert_allclose(run.curve.returns[..., 1], shorter.evaluation.returns.mean(-1), rtol=1e-6)


@cpu_only
@pytest.mark.parametrize("calls", [2, 9])
def test_a_batch_and_a_core_resume_each_other_exactly(calls, tmp_path, monkeypatch):
    sizes = {"seeds": 5, "episodes": 90, "evaluation_episodes": 2, "evaluate_every": 40}
    expected, advance = lwr_jax.sweep(Corridor(), Counter(), **sizes), programs.Program.advance
    allowed = iter(range(calls))

    def interrupted(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return advance(*arguments)

    with monkeypatch.context() as patch:
        layout = devices.lockstep_layout(tuple(jax.local_devices()), jobs=5, most_lanes=5)
        patch.setattr(devices, "choose_layout", lambda *_: layout)
        patch.setattr("lwr_jax.sweeps.engine.devices.worker_count", lambda: 1)
        batched = lwr_jax.sweep(Corridor(), Counter(), **sizes)
        patch.setattr(programs.Program, "advance", interrupted)
        with pytest.raises(KeyboardInterrupt):
            lwr_jax.sweep(Corridor(), Counter(), **sizes, out=tmp_path)
    assert list(tmp_path.glob("seeds/partial-*"))
    for other in (batched, lwr_jax.sweep(Corridor(), Counter(), **sizes, out=tmp_path)):
        assert_same_run(other, expected)
        np.testing.assert_array_equal(other.curve.steps, expected.curve.steps)


@cpu_only
def test_seeds_can_be_added_on_both_sides(run, tmp_path):
    arguments = SIZES | {"evaluate_every": 5, "out": tmp_path}
    lwr_jax.sweep(Measured(max_steps=40), TABLE, **arguments | {"seeds": 1, "first_seed": 1})
    before = contents(tmp_path / "seeds")
    lwr_jax.sweep(Measured(max_steps=40), TABLE, **arguments)
    assert before.items() < contents(tmp_path / "seeds").items()
    assert_same_run(lwr_jax.load(tmp_path), run)
    assert lwr_jax.load(tmp_path).to_xarray().identical(run.to_xarray())


def test_metrics_are_of_each_episodes_last_state(run):
    np.testing.assert_array_equal(run.metrics["end"] >= 1, run.successes)
    np.testing.assert_array_equal(run.evaluation_metrics["end"] >= 1, run.evaluation.successes)
    assert run.successes.any() and not run.successes.all() and (run.metrics["one"] == 1).all()


def test_xarray_labels_every_axis(run):
    data = run.to_xarray()
    assert data["returns"].dims == data["end"].dims == ("setting", "seed", "episode")
    assert (
        data["curve_returns"].sel(checkpoint=10, seed=2).values.tolist()
        == run.curve.returns[:, 2, 1].tolist()
    )
    table = data["returns"].to_dataframe()
    assert table[table.wind == 0.1].returns.sum() == run.returns[1].sum()


@pytest.mark.parametrize(("suffix", "opening"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_continued_run_is_reported_whole_in_vector_figures(suffix, opening, run, tmp_path):
    lwr_jax.sweep(Measured(max_steps=40), start=run, episodes=8, evaluate_every=5, out=tmp_path / "more")
    more = lwr_jax.load(tmp_path / "more")
    np.testing.assert_array_equal(more.history.steps, np.concatenate([run.steps, more.steps], -1))
    assert more.curve.episodes.tolist() == [15, 20]
    files = lwr_jax.report(
        more, out=tmp_path / "out", format=suffix, against="steps", history=True, episodes_csv=True
    ).files
    figures = {path.stem for path in files if path.read_bytes().startswith(opening)}
    assert figures == {"learning-curves", "frozen-curves", "sensitivity", "policy"}
    with (tmp_path / "out" / "episodes.csv").open() as file:
        assert float(next(csv.DictReader(file))["metrics.end"]) == more.metrics["end"][0, 0, 0]


def test_a_users_task_and_a_subclass_get_their_pictures(run):
    class Moon(MountainCar):
        gravity = 0.0004

    assert portrait(run).values.shape == (1, 81)
    picture = portrait(lwr_jax.sweep(Moon(), "lwr-paper-fixed", seeds=1, episodes=1, evaluation_episodes=0))
    assert picture.plane.x_label == "position" and picture.fields[1].shape == (2, 49)


def test_a_report_replaces_only_its_own_files(run, tmp_path):
    lwr_jax.report(run, run, out=tmp_path / "again")
    lwr_jax.report(run, run, out=tmp_path / "again", metric="training-steps")
    assert "over all training episodes" in (tmp_path / "again" / "report.md").read_text()
    (tmp_path / "mine").mkdir()
    for path in (tmp_path / "mine" / "report.md", tmp_path / "again" / "seeds.csv"):
        path.write_text("my own work")
        before = contents(tmp_path)
        with pytest.raises(UsageError, match=f"{path.name} is not a report's own file"):
            lwr_jax.report(run, run, out=path.parent)
        assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_users_classes_can_be_named_on_the_command_line_and_are_not_imported_unasked(python, tmp_path):
    (tmp_path / "mine.py").write_text(
        "print('imported')\nfrom tests import tasks\nclass Hall(tasks.Corridor): pass"
    )
    command = (
        "-m",
        "lwr_jax",
        "sweep",
        "mine:Hall",
        "--agent",
        "tests.tasks:Counter,tiles",
        "--seeds",
        2,
        "--episodes",
        3,
    )
    assert "agent=tiles" in finish(python(*command))[0]
    (folder,) = (tmp_path / "runs").iterdir()
    assert "imported" not in finish(python("-m", "lwr_jax", "report", folder))[0]
    assert "cannot import mine:Hal" in finish(python(*command[:3], "mine:Hal"), 2)[1]
