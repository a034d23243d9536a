import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from benchmarks.replay import episode_draws
from lwr_jax.agents import Sarsa
from lwr_jax.agents.sarsa import epsilon_greedy
from lwr_jax.agents.values import BlendedModels, Table, Tiles
from lwr_jax.envs import MountainCar, Outcome
from lwr_jax.reference import sarsa as reference

REFERENCES = {
    "lwr-paper": lambda: reference.LocalModels(adapt=True),
    "lwr-paper-fixed": lambda: reference.LocalModels(adapt=False),
    "tabular": reference.Table,
}


def learnt(values):
    """The product's state and the reference's, in one layout."""
    if isinstance(values, reference.Table):
        return [values.q.reshape(-1, 3)]
    if isinstance(values, reference.LocalModels):
        arrays = [np.dstack([values.slopes, values.intercepts]), values.centers, values.metric]
        return [np.moveaxis(array, 1, -1) for array in arrays[: 3 if values.adapt else 1]]
    if hasattr(values, "entries"):
        return [values.entries]
    return [values.coefficients, *(values.fields[:2] if values.fields.centers.ndim == 3 else ())]


@pytest.mark.parametrize("agent", REFERENCES)
@pytest.mark.parametrize(("task", "episodes"), [("mountain-car", 6), ("mountain-car-paper", 12)])
def test_sweep_follows_the_reference_in_float64(agent, task, episodes):
    # A table has exact ties, which a fused multiply-add would break its own way unless α multiplies exactly.
    alpha = 0.125 if agent == "tabular" else 0.05
    run = lwr_jax.sweep(
        task,
        agent,
        seeds=2,
        episodes=episodes,
        settings={"alpha": alpha},
        dtype="float64",
        evaluation_episodes=0,
    )
    for seed in range(2):
        values = REFERENCES[agent]()
        values.alpha = alpha
        with jax.enable_x64(True):
            steps = [
                reference.episode(values, float(start.position), iter(noise), run.tasks[0].max_steps)
                for start, noise in episode_draws(run.tasks[0], run.agents[0], seed, episodes)
            ]
        assert sum(steps) >= 1000 and steps == run.steps[0, seed].tolist()
        for ours, theirs in zip(learnt(run.state(seed).values), learnt(values), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)
    assert run.successes.any() or task == "mountain-car" or agent == "tabular"


@pytest.mark.parametrize("agent", REFERENCES)
def test_sweep_follows_the_reference_in_float32(agent):
    # Actions are all random, since one near-tie decided differently would send the two down different paths.
    run = lwr_jax.sweep("mountain-car", agent, seeds=1, episodes=6, settings={"epsilon": 1})
    values = REFERENCES[agent]()
    for start, noise in episode_draws(run.tasks[0], run.agents[0], 0, 6):
        reference.episode(values, float(start.position), iter(noise.tolist()), 200, epsilon=1)
    for ours, theirs in zip(learnt(run.state().values), learnt(values), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max(), rtol=0)


@pytest.mark.parametrize(
    ("terminated", "truncated", "target"), [(0, 0, 6), (0, 1, 6), (1, 0, -1), (1, 1, -1)]
)
def test_only_termination_stops_bootstrapping(terminated, truncated, target):
    agent = Sarsa(values=Table(alpha=1.0, initial_value=7.0), epsilon=0.0)
    first, last = jnp.array([-0.5, 0.0]), jnp.array([0.4, 0.05])
    state, action = agent.begin(agent.init(jax.random.key(0), MountainCar().spaces), first, 0.5)
    state, _ = agent.step(state, Outcome(last, -1.0, bool(terminated), bool(truncated), False), 0.5)
    assert agent.values.values(state.values, agent.values.encode(state.values, first))[action] == target


@pytest.mark.parametrize("values", [BlendedModels(), Tiles()], ids=["lwr", "tiles"])
def test_traces_do_not_cross_episodes(values):
    agent, here = Sarsa(values=values), jnp.array([-0.5, 0.0])
    state, _ = agent.begin(agent.init(jax.random.key(0), MountainCar().spaces), here, 0.5)
    state, _ = agent.step(state, Outcome(here, -1.0, False, True, False), 0.5)
    assert state.values.trace.any()
    assert not agent.begin(state, here, 0.5)[0].values.trace.any()


def test_epsilon_greedy_explores_evenly():
    draws = (jnp.arange(3000) + 0.5) / 3000
    actions = jax.vmap(epsilon_greedy, (None, None, 0))(jnp.array([0.0, 1.0, 0.5]), 0.3, draws)
    assert np.bincount(actions).tolist() == [300, 2400, 300]
