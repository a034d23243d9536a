"""Sweeps on Gymnasium's simulators, and tasks as Gymnasium environments."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import lwr_jax
from lwr_jax import UsageError
from lwr_jax.envs import Gymnasium, to_gymnasium
from lwr_jax.presets import PRESETS
from lwr_jax.sweeps.engine import programs
from tests.helpers import assert_same_run, finish
from tests.tasks import Corridor, Counter


class Hall(gymnasium.Env):
    """`Still`, in Python, with actions that start at 5 and an observation in a dict."""

    observation_space = gymnasium.spaces.Dict({"position": gymnasium.spaces.Box(0, 1, (1,))})
    action_space = gymnasium.spaces.Discrete(2, start=5)
    fail_after = np.inf

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.zeros(1, np.float32)
        return {"position": self.position}, {}

    def step(self, action):
        Hall.fail_after -= 1
        if Hall.fail_after < 0:
            raise OSError("the simulator crashed")
        self.position = np.clip(self.position + (0.125 if action == 6 else -0.125), 0, 1)
        return {"position": self.position}, -1.0, bool(self.position[0] >= 1), False, {}


class Still(Corridor):
    max_steps = 15

    def reset(self, key):
        return np.zeros(1), np.zeros(1)

    def step(self, position, action, key):
        position = (position + 0.25 * action - 0.125).clip(0, 1)
        return position, (position, -1, position >= 1, False, position >= 1)


def make_hall():
    return gymnasium.wrappers.TimeLimit(Hall(), 15)


SIZES = {
    "seeds": 5,
    "episodes": 20,
    "evaluation_episodes": 2,
    "evaluate_every": 8,
    "settings": {"bias": [0.7, 0.9]},
}


def test_a_simulator_gives_the_run_of_the_same_task_in_jax_even_after_a_crash(tmp_path, monkeypatch):
    expected = lwr_jax.sweep(Still(), Counter(), **SIZES)
    assert expected.successes.any() and not expected.successes.all()
    monkeypatch.setattr(programs, "SECONDS_A_CALL", 0.0)
    monkeypatch.setattr(Hall, "fail_after", 1500)
    with pytest.raises(OSError, match="the simulator crashed"):
        lwr_jax.sweep(make_hall, Counter(), **SIZES, out=tmp_path)
    Hall.fail_after = budget = 10**6
    run = lwr_jax.sweep(make_hall, Counter(), **SIZES, out=tmp_path)
    assert_same_run(run, expected)
    np.testing.assert_array_equal(run.curve.steps, expected.curve.steps)
    everything = run.steps.sum() + run.evaluation.steps.sum() + 2 * run.curve.steps.sum()
    assert budget - Hall.fail_after < everything - 1000
    np.testing.assert_array_equal(run.evaluate(Still()).steps, run.evaluation.steps)


@pytest.mark.slow
def test_an_id_is_swept_by_seed_and_reported_and_its_policies_open_without_gymnasium(tmp_path, python):
    arguments = {"agent": "tiles", "episodes": 2, "evaluation_episodes": 1, "settings": {"max_steps": 230}}
    run = lwr_jax.sweep("gymnasium:MountainCar-v0", seeds=3, **arguments, out=tmp_path / "run")
    alone = lwr_jax.sweep("gymnasium:MountainCar-v0", seeds=1, first_seed=2, **arguments)
    np.testing.assert_allclose(alone.state(0).values.weights, run.state(2).values.weights, atol=1e-4)
    assert run.steps.max() == 230 and not np.array_equal(
        run.state(0).values.weights, run.state(1).values.weights
    )
    assert "policy.png" in [path.name for path in lwr_jax.report(run, out=tmp_path / "report").files]
    script = "import sys, lwr_jax; print(lwr_jax.load('run').policy()([-0.5, 0]), 'gymnasium' in sys.modules)"
    assert finish(python("-c", script))[0] == f"{run.policy()([-0.5, 0])} False\n"


@pytest.mark.slow
def test_continuous_actions_and_options_reach_the_simulator():
    task = Gymnasium.make("Pendulum-v1", g=0.0, max_episode_steps=7)
    with task.simulator_factory()() as world:
        assert world.unwrapped.g == 0 and task.spaces.actions == ((-2,), (2,))
    run = lwr_jax.sweep(task, seeds=2, episodes=2, evaluation_episodes=1)
    assert (run.steps == 7).all() and (run.returns < 0).all() and not run.diverged.any()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: lwr_jax.sweep("gymnasium:MountainCat-v0"), "cannot make .*MountainCat.*Did you mean"),
        (lambda: lwr_jax.sweep(lambda: 3), "must make a gymnasium.Env"),
        (lambda: lwr_jax.sweep(Hall()), "or a function that makes a Gymnasium environment"),
        (lambda: lwr_jax.sweep("gymnasium:CartPole-v1", "tiles"), "tile coding needs finite bounds"),
        (lambda: Gymnasium.make("CartPole-v1", low=[0], high=[1]), "4 values"),
        (lambda: lwr_jax.train("gymnasium:CartPole-v1", None, jax.random.key(0), 1), "needs a task in JAX"),
        (lambda: to_gymnasium("pendulum", "rgb_array"), "the task has no scene"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(UsageError, match=message):
        attempt()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "task", [Corridor(), *{type(p.task): name for name, p in PRESETS.items()}.values()], ids=str
)
def test_every_task_passes_gymnasiums_checker(task):
    check_env(to_gymnasium(task))


def test_an_exported_task_ends_as_it_does_in_a_sweep_and_parking_is_drawn():
    world = to_gymnasium(Still())
    for action, steps, success in ((1, 8, True), (0, 15, False)):
        world.reset(seed=0)
        *earlier, last = (world.step(action) for _ in range(steps))
        assert not any(step[2] or step[3] for step in earlier)
        assert last[1:] == (-1, success, not success, {"is_success": success})
    lot = to_gymnasium("parking", render_mode="rgb_array")
    lot.reset(seed=0)
    before = lot.render()
    lot.step(np.array([-1, 0], np.float32))
    assert before.shape == (480, 480, 3) and before.dtype == np.uint8 and (lot.render() != before).any()
