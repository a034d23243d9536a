import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import lwr_jax
from benchmarks.replay import episode_draws
from benchmarks.user_tasks import ShuffledParking
from lwr_jax._xla.kernels import fits_one_kernel
from lwr_jax.agents import CorrectedKfm, PaperKfm
from lwr_jax.envs import MountainCar, Outcome, Parking, Pendulum
from lwr_jax.presets.parking import KFM, KFM_PAPER
from lwr_jax.presets.parking_knowledge import Noise
from lwr_jax.reference.kfm import Memory
from lwr_jax.reference.kfm_agent import Learner
from lwr_jax.reference.parking import Lot
from lwr_jax.reporting.pictures import draw_agent
from lwr_jax.reporting.summary import summary
from lwr_jax.sweeps.draws import INITIAL_STREAM, stream_key

KEY, CALM = jax.random.key(0), Noise(0.5, 0.0)
AGENTS = pytest.mark.parametrize(
    "agent", [KFM_PAPER, KFM, CorrectedKfm()], ids=["kfm-paper", "kfm", "untuned"]
)


@pytest.fixture(scope="module")
def trained():
    return lwr_jax.sweep("parking", seeds=3)


@pytest.mark.parametrize(("dtype", "episodes", "error"), [("float64", 60, 1e-8), ("float32", 1, 1e-3)])
def test_sweep_follows_the_reference(dtype, episodes, error):
    run = lwr_jax.sweep(
        "parking", "kfm-paper", seeds=1, episodes=episodes, dtype=dtype, evaluation_episodes=0
    )
    task, agent, state = run.tasks[0], run.agents[0], jax.device_get(run.state())
    with jax.enable_x64(dtype == "float64"):
        weights = agent.init(stream_key(0, INITIAL_STREAM), task.spaces).memory.weights
        learner = Learner(Memory(np.array(weights, float)))
        results = [
            learner.episode(Lot(), start.pose.tolist(), iter(np.stack(noise, 1).tolist()))
            for start, noise in episode_draws(task, agent, 0, episodes)
        ]
    ours = np.stack([run.steps[0, 0], run.returns[0, 0], run.successes[0, 0]], 1)
    np.testing.assert_allclose(ours, np.array(results, float), atol=error)
    np.testing.assert_allclose(state.memory.weights, learner.memory.weights, atol=error)
    np.testing.assert_allclose(state.memory.plasticity, learner.memory.plasticity, atol=error)
    np.testing.assert_allclose(state.critic.weights[0], learner.critic.weights.ravel(), atol=error)
    assert state.memory.fixed.any() or episodes == 1


def test_the_papers_agent_learns_to_park():
    run = lwr_jax.sweep("parking", "kfm-paper", seeds=3, evaluation_episodes=100)
    assert np.median(run.evaluation.successes.mean(-1)) > 0.8 and not run.diverged.any()
    assert run.successes[..., :50].mean() < 0.1


def test_kfm_parks_and_its_policy_drives_the_reference_task(trained):
    assert trained.evaluation.successes.mean(-1).min() > 0.97 and not trained.diverged.any()
    policy, lot, pose = trained.policy(), Lot(), (-3.0, -9.0, -1.3)
    observation, collided, parked = lot.observe(pose), False, False
    for _ in range(80):
        if not (collided or parked):
            pose, observation, _, collided, parked = lot.step(pose, *policy(observation).tolist())
    assert parked


@pytest.mark.slow
def test_kfm_parks_from_any_heading():
    assert lwr_jax.sweep("parking-any-heading", seeds=2).evaluation.successes.mean() > 0.95


@pytest.mark.slow
def test_kfm_learns_a_moved_garage_and_keeps_the_old(trained):
    moved = lwr_jax.sweep("parking", start=trained, settings={"garage_x": 8})
    assert trained.evaluate(settings={"garage_x": 8}).successes.mean() < 0.7
    assert moved.evaluation.successes.mean() > 0.9
    assert moved.evaluate(settings={"garage_x": 0}).successes.mean() > 0.9
    old, new = trained.state().memory, moved.state().memory
    np.testing.assert_array_equal(old.weights[:3, old.fixed], new.weights[:3, old.fixed])


@pytest.mark.slow
def test_a_locally_weighted_critic_also_teaches_parking():
    run = lwr_jax.sweep("parking", seeds=2, episodes=2000, settings={"critic": "lwr"})
    assert run.evaluation.successes.mean() > 0.9


@pytest.mark.slow
def test_nothing_parks_with_learning_off():
    run = lwr_jax.sweep("parking", seeds=2, episodes=300, settings={"learning": False})
    assert run.evaluation.successes.mean() < 0.1 and not run.state().memory.fixed.any()


@pytest.mark.slow
def test_a_full_map_is_counted_and_reported(trained):
    run = lwr_jax.sweep(
        "parking", seeds=2, episodes=20, settings={"rows": 3, "columns": 4}, evaluation_episodes=0
    )
    assert run.state().memory.full and run.state().turned_away > 0
    assert "full in 2 of 2 seeds" in summary(run)
    assert trained.state().turned_away == 0 and "full" not in summary(trained)


@pytest.mark.parametrize(("terminated", "target"), [(False, -1 + 0.99 * 7), (True, -1)])
def test_only_termination_stops_bootstrapping(terminated, target):
    agent, lot = KFM_PAPER.replace(critic=KFM_PAPER.critic.replace(alpha=1.0, initial_value=7.0)), Lot()
    first, last = jnp.array(lot.observe((4, -12, -1))), jnp.array(lot.observe((-4, -3, -2)))
    begin, step = jax.jit(PaperKfm.begin), jax.jit(PaperKfm.step)
    state, _ = begin(agent, agent.init(KEY, Parking().spaces), first, CALM)
    state, _ = step(agent, state, Outcome(last, -1.0, terminated, True, False), CALM)
    np.testing.assert_allclose(begin(agent, state, first, CALM)[0].expected, target, rtol=1e-5)


@AGENTS
def test_a_step_fits_one_cpu_kernel(agent):
    state = jax.eval_shape(lambda: agent.init(KEY, Parking().spaces))
    outcome = Outcome(jnp.ones(18), 0.0, False, False, False)
    noise = jax.tree.map(lambda draws: draws[0], agent.noise(KEY, Parking().spaces, 1))
    assert fits_one_kernel(jax.make_jaxpr(agent.step)(state, outcome, noise).jaxpr)


@pytest.mark.parametrize(
    ("agent", "task", "message"),
    [
        (CorrectedKfm(), MountainCar(), "need continuous actions"),
        (KFM, Pendulum(), "features=slow"),
        (CorrectedKfm(coding=KFM.coding), Pendulum(), "coding=gaussian"),
    ],
)
def test_unsuitable_tasks_are_refused_by_name(agent, task, message):
    with pytest.raises(lwr_jax.UsageError, match=message):
        agent.init(KEY, task.spaces)


@pytest.mark.parametrize(("agent", "least"), [("kfm", -200), ("kfm-paper", -1000)])
@pytest.mark.slow
def test_both_learn_pendulum_untuned(agent, least):
    assert lwr_jax.sweep("pendulum", agent, seeds=2, episodes=1500).evaluation.returns.mean() > least


@pytest.mark.slow
def test_kfm_parks_from_shuffled_distances_without_the_cars_geometry():
    run = lwr_jax.sweep(ShuffledParking(), CorrectedKfm(), seeds=3, episodes=3000)
    assert np.median(run.evaluation.successes.mean(-1)) > 0.9


@pytest.mark.slow
def test_the_baseline_parks():
    assert lwr_jax.sweep("parking", "tiles", seeds=2).evaluation.successes.mean() > 0.9


def test_pictures(trained, tmp_path):
    files = draw_agent(trained, tmp_path)
    assert sorted(files) == sorted(tmp_path.iterdir()) and len(files) == 3
    for file in files:
        with Image.open(file) as picture:
            assert np.array(picture.convert("L")).std() > 10
            assert picture.n_frames > 20 or file.suffix == ".png"
