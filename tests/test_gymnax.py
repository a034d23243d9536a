import jax
import numpy as np
import pytest

import lwr_jax
from lwr_jax.agents import Planner
from lwr_jax.envs import Gymnax

gymnax = pytest.importorskip("gymnax")
POLE = {"low": (-2.6, -3, -0.25, -3), "high": (2.6, 3, 0.25, 3)}


@pytest.mark.parametrize(
    ("name", "options", "action"),
    [("CartPole-v1", POLE, 1), ("Pendulum-v1", {"g": 5.0, "max_steps_in_episode": 30}, np.ones(1))],
)
@pytest.mark.parametrize("x64", [False, True])
def test_steps_are_gymnaxs_up_to_the_true_last_observation(name, options, action, x64):
    with jax.enable_x64(x64):
        task, (world, parameters), key = Gymnax.make(name, **options), gymnax.make(name), jax.random.key(0)
        parameters = parameters.replace(**{k: v for k, v in options.items() if k not in POLE})
        (state, _), step, ended = task.reset(key), jax.jit(task.step), False
        while not ended:
            _, _, reward, terminated, truncated, info = world.step(key, state.inner, action, parameters)
            state, ours = step(state, action, key)
            np.testing.assert_allclose(ours.observation, info["final_observation"], atol=1e-5)
            np.testing.assert_allclose(ours.reward, reward, atol=1e-5)
            assert (ours.terminated, ours.truncated) == (terminated, truncated)
            ended = terminated or truncated
    assert terminated == (name == "CartPole-v1")


def test_a_gymnax_task_is_learnt_saved_and_loaded(tmp_path):
    lwr_jax.sweep(Gymnax.make("MountainCar-v0"), Planner(), seeds=2, episodes=20, out=tmp_path)
    run = lwr_jax.load(tmp_path)
    assert run.tasks[0] == Gymnax.make("MountainCar-v0")
    assert run.evaluation.steps.mean() < 115
    assert run.evaluation.successes.all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Nope-v0", {}, "unknown gymnax environment 'Nope-v0'"),
        ("CartPole-v1", {"low": (0,), "high": (1,)}, "4 values"),
        ("MountainCar-v0", {"gravty": 1.0}, "unknown parameter 'gravty'"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(lwr_jax.UsageError, match=message):
        Gymnax.make(name, **options)


def test_constructor_arguments_are_taken_and_missing_bounds_are_named():
    assert len(Gymnax.make("DeepSea-bsuite", size=4).spaces.observations.low) == 16
    with pytest.raises(lwr_jax.UsageError, match="tile coding needs finite bounds"):
        lwr_jax.sweep("gymnax:CartPole-v1", "tiles")
