import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lwr_jax
from lwr_jax.envs.mountain_car import CarState, MountainCar
from lwr_jax.reference import mountain_car as reference


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_matches_gymnasium_step_for_step(dtype, tolerance):
    real, rng, seen = gymnasium.make("MountainCar-v0"), np.random.default_rng(0), set()
    with jax.enable_x64(dtype == "float64"):
        step, key = jax.jit(MountainCar().step), jax.random.key(0)
        for episode, randomness in enumerate([0, 0, 0, 0.1, 0.2, 1]):
            real.reset(seed=episode)
            plain = tuple(real.unwrapped.state)
            state, done = CarState(*jnp.array(plain), jnp.int32(0)), False
            while not done:
                action = rng.integers(3) if rng.random() < randomness else 2 * int(plain[1] > 0)
                _, reward, terminated, truncated, _ = real.step(action)
                state, outcome = step(state, action, key)
                *plain, arrived = reference.step(*plain, action)
                np.testing.assert_allclose(outcome.observation, real.unwrapped.state, atol=tolerance, rtol=0)
                np.testing.assert_allclose(plain, real.unwrapped.state, atol=1e-12, rtol=0)
                assert (outcome.reward, outcome.terminated, outcome.truncated) == (
                    reward,
                    terminated,
                    truncated,
                )
                assert arrived == terminated
                done = terminated or truncated
                seen |= {
                    name
                    for name, hit in [("wall", plain[0] == -1.2), ("goal", arrived), ("limit", truncated)]
                    if hit
                }
    assert seen == {"wall", "goal", "limit"}


def test_starts_fill_the_standard_range():
    _, observations = jax.vmap(MountainCar().reset)(jax.random.split(jax.random.key(0), 2000))
    assert -0.6 <= observations[:, 0].min() < -0.599 and -0.401 < observations[:, 0].max() <= -0.4
    assert not observations[:, 1].any()


@pytest.mark.slow
def test_the_papers_agent_takes_under_half_the_steps_of_the_table():
    lwr, table = (
        lwr_jax.sweep("mountain-car-paper", agent, seeds=64, episodes=200).steps[..., 150:].mean()
        for agent in ("lwr-paper", "tabular")
    )
    assert lwr < table / 2
