import functools
from contextlib import nullcontext

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from benchmarks.control_gymnasium import TASKS, mean_return
from benchmarks.user_tasks import Cliff, Maze, NoisyCar
from lwr_jax.agents.values import Lesson, Tiles
from lwr_jax.agents.values.traces import true_online
from lwr_jax.envs import Box, CartPoleSwingUp, PuddleWorld
from lwr_jax.plots.control import field_outlines
from lwr_jax.presets import preset_of
from lwr_jax.reporting import control, pictures
from lwr_jax.reporting.summary import summary

EPISODES = {"mountain-car": 20, "cartpole": 40, "acrobot": 25, "pendulum": 15, "mountain-car-continuous": 10}
ONE_FOR_EACH_PLANNER = ("mountain-car", "pendulum")
LEAST = {
    "mountain-car": -103,
    "cartpole": 475,
    "acrobot": -100,
    "pendulum": -220,
    "mountain-car-continuous": 90,
}


@functools.cache
def trained(task):
    return lwr_jax.sweep(task, seeds=3, episodes=EPISODES[task])


@pytest.mark.parametrize(
    "task",
    [pytest.param(task, marks=() if task in ONE_FOR_EACH_PLANNER else pytest.mark.slow) for task in EPISODES],
)
def test_default_agents_learn_policies_that_drive_gymnasium(task):
    run, worlds = trained(task), [gymnasium.make(TASKS[task][0]) for _ in range(20)]
    assert not run.diverged.any()
    assert np.median([mean_return(run.policy(seed), worlds, seed) for seed in range(3)]) >= LEAST[task]


@pytest.mark.slow
def test_alpha_and_epsilon_matter_and_no_step_size_means_no_learning():
    run = lwr_jax.sweep(
        "mountain-car", seeds=3, episodes=20, settings={"alpha": [0, 0.5, 1], "epsilon": [0, 0.1]}
    )
    assert not run.evaluation.successes[:2].any()
    assert len({steps.tobytes() for steps in run.steps[2:]}) == 4


@pytest.mark.slow
def test_the_planner_relearns_a_changed_task():
    harder = {"force": 0.0007, "gravity": 0.003}
    before = trained("mountain-car").evaluate(settings=harder)
    after = lwr_jax.sweep("mountain-car", start=trained("mountain-car"), episodes=150, settings=harder)
    assert after.evaluation.steps.mean() < before.steps.mean() - 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "episodes", "least"),
    [(Maze(), 60, -55), (Cliff(), 60, -30), (NoisyCar(sensor=0.05), 60, -150), (CartPoleSwingUp(), 20, 210)],
    ids=["walls", "costly-ending", "noisy-sensor", "swing-up"],
)
def test_the_default_agent_needs_no_settings(task, episodes, least):
    run = lwr_jax.sweep(task, seeds=3, episodes=episodes)
    assert np.median(run.evaluation.returns.mean(-1)) > least
    assert 0 < run.state().error[0] < 1.2 and "model's squared error" in summary(run)


@pytest.mark.parametrize("task", ["mountain-car", "pendulum", "puddle"])
def test_every_agent_name_suits_a_task_or_says_why_not(task):
    preset = preset_of(task)
    assert {"lwr", "lwr-actor-critic", "tiles", "tabular", "lwr-paper", "kfm", "kfm-paper"} <= set(
        preset.agents
    )
    for name in preset.agents:
        refused = task != "pendulum" and name.startswith(("kfm", "lwr-actor"))
        with pytest.raises(lwr_jax.UsageError, match="continuous actions") if refused else nullcontext():
            jax.eval_shape(
                functools.partial(preset.agent(name).init, spaces=preset.task.spaces), jax.random.key(0)
            )


def test_a_step_into_a_puddle_costs_by_its_depth():
    _, outcome = PuddleWorld(noise=0.0).step(jnp.array([0.2, 0.65]), 2, jax.random.key(0))
    np.testing.assert_allclose([*outcome.observation, outcome.reward], [0.2, 0.7, -21], atol=1e-4)


@pytest.mark.parametrize(("agent", "settings"), [("lwr", {"method": "sarsa"}), ("tiles", {})])
@pytest.mark.slow
def test_model_free_agents_learn_mountain_car(agent, settings):
    run = lwr_jax.sweep("mountain-car", agent, seeds=5, episodes=300, settings=settings)
    assert np.median(run.evaluation.steps.mean(-1)) < 112


def test_sparse_tile_traces_are_true_online_td():
    tiles, random = (
        Tiles(alpha=0.7, tilings=4, tiles=3, trace_decay=0.6, horizon=48),
        np.random.default_rng(0),
    )
    samples = (random.uniform(size=(300, 2)), random.integers(2, size=300), random.normal(size=(300, 2)))

    def both(carry, sample):
        (state, weights, trace), (observation, output, (expected, target)) = carry, sample
        code = tiles.encode(state, observation)
        lesson = Lesson(code, output, expected, target, 0.9)
        gradient = jnp.zeros_like(weights).at[output, code].set(1)
        values = tiles.values(state, code), weights[:, code].sum(-1)
        return (
            tiles.learn(state, lesson),
            *true_online(weights, trace, gradient, lesson, 0.7 / 4, 0.6),
        ), values

    with jax.enable_x64(True):
        state = tiles.init(jax.random.key(0), Box((0.0, 0.0), (1.0, 1.0)), 2)
        _, (sparse, dense) = jax.lax.scan(both, (state, state.weights, state.weights), samples)
    assert np.abs(np.asarray(dense)).max() > 1
    np.testing.assert_allclose(sparse, dense, atol=1e-9)


def test_field_outlines_lie_where_the_activation_is_a_half():
    center, metric = np.array([[1.0], [-2.0]]), np.array([[70.0, 300.0], [300.0, 9000.0]])
    offsets = field_outlines(center, metric[..., None])[0] - center.T
    np.testing.assert_allclose(np.exp(-0.5 * ((offsets @ metric) * offsets).sum(1)), 0.5)


@pytest.mark.parametrize("task", ONE_FOR_EACH_PLANNER)
def test_pictures_show_the_policy_that_runs(task, tmp_path):
    run = trained(task)
    portrait = control.portrait(run)
    x, y = portrait.plane.x[30], portrait.plane.y[55]
    observation = [x, y] if task == "mountain-car" else [np.cos(x), np.sin(x), y]
    np.testing.assert_allclose(portrait.actions[55, 30], run.policy()(observation), atol=1e-3)
    (file,) = pictures.draw_agent(run, tmp_path)
    assert file.stat().st_size > 10_000
