import json
import pickle
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from lwr_jax import UsageError
from lwr_jax.agents import Agent
from lwr_jax.sweeps.engine import devices, programs
from lwr_jax.sweeps.engine.arrays import named
from lwr_jax.sweeps.rollout import rollouts
from tests.helpers import assert_same_run, cpu_only, finish
from tests.tasks import Corridor

CAR = ("mountain-car-paper", "lwr-paper-fixed")


@pytest.fixture(scope="module")
def grid():
    return lwr_jax.sweep(*CAR, seeds=5, episodes=30, settings={"alpha": [0.05, 0.1], "force": [0.001, 0.002]})


def test_results_are_indexed_by_setting_seed_and_episode(grid):
    assert grid.steps.shape == grid.returns.shape == (4, 5, 30) and grid.evaluation.steps.shape == (4, 5, 10)
    assert grid.settings[1] == {"alpha": 0.05, "force": 0.002}
    np.testing.assert_array_equal(grid.returns, -grid.steps)
    assert grid.successes[grid.steps < 2000].all()
    assert grid.steps[1].mean() < grid.steps[0].mean()
    assert len({row.tobytes() for row in grid.steps.reshape(20, -1)}) == 20


@cpu_only
def test_a_seed_depends_on_its_number_alone(grid):
    part = lwr_jax.sweep(*CAR, seeds=2, first_seed=3, episodes=30, settings={"alpha": 0.1})
    np.testing.assert_array_equal(part.steps[0], grid.steps[2, 3:])
    np.testing.assert_array_equal(part.evaluation.steps[0], grid.evaluation.steps[2, 3:])


@cpu_only
def test_floats_share_a_compilation_and_structures_are_grouped():
    class Own(lwr_jax.envs.MountainCar):
        pass

    def compiled(**settings):
        before = programs.programs_for.cache_info().misses
        lwr_jax.sweep(Own(), "tabular", seeds=2, episodes=2, settings=settings, evaluation_episodes=0)
        return programs.programs_for.cache_info().misses - before

    assert compiled(alpha=np.linspace(0.1, 0.9, 16), max_steps=[20, 30]) == 2
    assert compiled(alpha=np.linspace(0.11, 0.22, 8), gravity=[0.001, 0.002], max_steps=20) == 0
    assert compiled(alpha=[0.11, 0.22], gravity=[0.001, 0.002], max_steps=20) == 0


def test_training_in_stages_equals_one_long_run(grid, tmp_path):
    settings = {"alpha": [0.05, 0.1], "force": [0.001, 0.002]}
    lwr_jax.sweep(*CAR, seeds=5, episodes=10, settings=settings, out=tmp_path / "a")
    lwr_jax.sweep(CAR[0], start=tmp_path / "a", episodes=10, out=tmp_path / "b")
    last = lwr_jax.sweep(CAR[0], start=lwr_jax.load(tmp_path / "b"), episodes=10)
    np.testing.assert_array_equal(last.steps, grid.steps[..., 20:])
    jax.tree.map(np.testing.assert_array_equal, last.state(4, 3), grid.state(4, 3))
    assert last.settings == grid.settings


def test_going_on_refuses_what_cannot_change(grid):
    for change, message in [({"seeds": 6}, "seeds must stay 5"), ({"settings": {"units": 25}}, "do not fit")]:
        with pytest.raises(UsageError, match=message):
            lwr_jax.sweep(CAR[0], start=grid, **change)


def test_evaluation_and_progress_change_no_training(capsys):
    bare = lwr_jax.sweep(*CAR, seeds=40, episodes=150, evaluation_episodes=0)
    shown = lwr_jax.sweep(*CAR, seeds=40, episodes=150, progress=True)
    np.testing.assert_array_equal(bare.steps, shown.steps)
    jax.tree.map(np.testing.assert_array_equal, bare.state(), shown.state())
    np.testing.assert_array_equal(bare.evaluate().steps, shown.evaluation.steps)
    percents = [int(line.split("%")[0]) for line in capsys.readouterr().err.split("\r") if "%" in line]
    assert percents == sorted(percents) and percents[-1] == 100


def test_policy_is_greedy_and_takes_batches(grid):
    policy = grid.policy(seed=3, setting=1)
    (path,) = rollouts(grid.tasks[1], grid.agents[1], grid.state(3, 1), [jax.random.key(0)])
    np.testing.assert_array_equal(policy(path.observations[:-1]), path.actions)
    assert policy(path.observations[5].tolist()) == path.actions[5] == jax.jit(policy)(path.observations[5])
    assert policy(np.zeros((700, 3, 2))).shape == (700, 3)
    for bad in (lambda: policy([1, 2, 3]), lambda: policy([np.nan, 0]), lambda: grid.policy(seed=5)):
        with pytest.raises(UsageError):
            bad()


def test_a_diverged_seed_is_flagged_and_harms_no_other():
    mixed = lwr_jax.sweep(*CAR, seeds=3, episodes=10, settings={"alpha": [50.0, 0.05]})
    sound = lwr_jax.sweep(*CAR, seeds=3, episodes=10, settings={"alpha": [0.1, 0.05]})
    assert mixed.diverged.tolist() == [[True] * 3, [False] * 3]
    np.testing.assert_array_equal(mixed.steps[1], sound.steps[1])


# A planner's values have exact ties, which rounding breaks either way, so its actions are random here.
@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("lwr-paper", {}),
        pytest.param("lwr", {"nodes": 256, "units": 16, "epsilon": 1}, marks=pytest.mark.slow),
    ],
)
def test_the_accelerators_lockstep_blocks_give_the_same_results(agent, settings, monkeypatch):
    arguments = {"seeds": 7, "episodes": 8, "dtype": "float64", "settings": settings | {"alpha": [0.05, 0.1]}}
    arguments["evaluation_episodes"] = 2 if agent == "lwr-paper" else 0
    expected = lwr_jax.sweep("mountain-car-paper", agent, **arguments)
    layout = devices.lockstep_layout(tuple(jax.local_devices()), jobs=14, most_lanes=6)
    monkeypatch.setattr(devices, "choose_layout", lambda *_: layout)
    run = lwr_jax.sweep("mountain-car-paper", agent, **arguments)
    assert layout.lanes <= 6 and layout.lockstep
    np.testing.assert_array_equal(run.steps, expected.steps)
    np.testing.assert_array_equal(run.evaluation.steps, expected.evaluation.steps)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-8), run.state(6, 1), expected.state(6, 1))


ACCELERATOR = """
import pickle, sys, jax, lwr_jax
jax.default_backend = lambda: "gpu"
for number, (task, agent, arguments) in enumerate(pickle.loads(bytes.fromhex(sys.argv[1]))):
    lwr_jax.sweep(task, agent, **arguments, out=str(number))
"""


@cpu_only
@pytest.mark.slow
def test_an_accelerators_forms_of_the_kernels_give_the_same_results_and_open_on_a_cpu(python, tmp_path):
    sizes = {"seeds": 3, "episodes": 6, "evaluation_episodes": 0, "dtype": "float64"}
    sweeps = [
        ("mountain-car-paper", "lwr-paper", sizes),
        ("mountain-car-paper", "lwr-paper-fixed", sizes),
        ("mountain-car", "lwr-paper-fixed", sizes | {"settings": {"slope_scale": [0.5, 1]}}),
        ("mountain-car", "tiles", sizes | {"settings": {"epsilon": 1}}),
        ("parking", "kfm-paper", sizes | {"settings": {"rows": 8}}),
        ("parking", "kfm", sizes | {"settings": {"rows": 8}}),
    ]
    process = python("-c", ACCELERATOR, pickle.dumps(sweeps).hex())
    expected = [lwr_jax.sweep(task, agent, **arguments) for task, agent, arguments in sweeps]
    finish(process)
    for number, alone in enumerate(expected):
        batched = lwr_jax.load(tmp_path / str(number))
        np.testing.assert_array_equal(batched.steps, alone.steps)
        ours, theirs = (named(run.state(-1, -1)) for run in (batched, alone))
        for name in ours.keys() - {"last.code.weight"}:  # which only a CPU keeps
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-8, atol=1e-8, err_msg=name)


def test_the_length_of_a_call_changes_nothing(grid, monkeypatch):
    monkeypatch.setattr(programs, "SECONDS_A_CALL", 0.0)
    settings = {"alpha": [0.05, 0.1], "force": [0.001, 0.002]}
    assert_same_run(lwr_jax.sweep(*CAR, seeds=5, episodes=30, settings=settings), grid)


class Memory(NamedTuple):
    key: jax.Array
    seen: jax.Array


class Sorter(Agent):
    """Keeps a key, and uses operations that cannot be part of one CPU kernel."""

    bias: float = 0.5

    def init(self, key, spaces):
        return Memory(key, jnp.zeros(4))

    def begin(self, state, observation, noise):
        seen = jnp.sort(state.seen.at[jnp.array([0, 2])].add(observation[0]))
        seen = jnp.linalg.solve(2 * jnp.eye(4), seen)
        return Memory(jax.random.split(state.key)[0], seen), jax.random.bernoulli(noise, self.bias).astype(
            int
        )

    def step(self, state, outcome, noise):
        return self.begin(state, outcome.observation, noise)

    def greedy(self, state, observation):
        return jnp.asarray(self.bias > 0.5, int)


def test_a_users_own_task_and_agent(tmp_path, python):
    settings = {"bias": [0.0, 0.9], "wind": 0.01}
    run = lwr_jax.sweep(
        Corridor(max_steps=40), Sorter(), seeds=3, episodes=5, settings=settings, out=tmp_path / "r"
    )
    assert (run.steps[0] == 40).all() and run.successes[1].all()
    assert lwr_jax.load(tmp_path / "r").policy(setting=1)([0.5]) == 1
    assert jax.random.key_data(run.state(1).key).tolist() != jax.random.key_data(run.state(2).key).tolist()
    script = "import lwr_jax; run = lwr_jax.load('r'); print(run.steps.shape); run.policy()"
    out, err = finish(python("-c", script), code=1)
    assert "(2, 3, 5)" in out and "Corridor; import or define it first" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "moon"}, "unknown task 'moon'; allowed: mountain-car"),
        ({"task": Corridor}, "an instance of"),
        ({"agent": "lwr-papre"}, "did you mean 'lwr-paper'"),
        ({"seeds": 0}, "seeds must be a whole number, at least 1"),
        ({"seeds": 2.5}, "seeds must be a whole number"),
        ({"first_seed": -1}, "first_seed must be"),
        ({"first_seed": 2**32 - 1, "seeds": 2}, "first_seed must be"),
        ({"episodes": 0}, "episodes must be"),
        ({"dtype": "float16"}, "one of float32, float64"),
        ({"settings": {"beta": 1}}, "unknown setting 'beta'.*allowed: .*alpha"),
        ({"settings": {"alpha": -1}}, "alpha must be a finite number, at least 0"),
        ({"settings": {"alpha": [0.1, np.nan]}}, "alpha must be a finite number"),
        ({"settings": {"alpha": 1e39}}, "alpha must be a finite number"),
        ({"settings": {"alpha": []}}, "at least one value"),
        ({"settings": {"alpha": 0.1, "values.alpha": 0.2}}, "given twice"),
        ({"settings": {"epsilon": 1.5}}, "at most 1"),
        ({"settings": {"slopes": "steep"}}, "one of widths, raw"),
        ({"settings": {"units": 50}}, "such as 49 or 64"),
        ({"settings": {"width": 0.3}}, "no effect while metric"),
        ({"settings": {"metric": (1, 2, 3)}}, "metric must have 2 values"),
        ({"settings": {"alpha": range(1000), "force": range(1000)}}, "1,000,000 settings"),
        ({"seeds": 10**9, "episodes": 10**5}, r"need [\d,.]+ GB of memory"),
    ],
)
def test_impossible_requests_are_refused_before_anything_is_written(arguments, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        lwr_jax.sweep(**{"task": CAR[0], "agent": CAR[1], "out": tmp_path / "run"} | arguments)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_importing_changes_no_setting_and_loads_no_more_than_needed(python):
    script = """
import json, os, pkgutil, importlib, sys
import lwr_jax.cli, lwr_jax.reference
for module in pkgutil.iter_modules(lwr_jax.reference.__path__):
    importlib.import_module("lwr_jax.reference." + module.name)
early = "jax" in sys.modules
import jax
before = dict(jax.config.values), dict(os.environ)
lwr_jax.lwr, lwr_jax.kfm, lwr_jax.report(lwr_jax.sweep("mountain-car", "tabular", seeds=1, episodes=1))
same = before == ({name: jax.config.values[name] for name in before[0]}, dict(os.environ))
print(json.dumps([early, same, "matplotlib" in sys.modules]))
"""
    assert json.loads(finish(python("-c", script))[0]) == [False, True, False]
