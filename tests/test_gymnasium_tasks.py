import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax.envs import Acrobot, CartPole, MountainCarContinuous, Pendulum
from lwr_jax.envs.acrobot import AcrobotState
from lwr_jax.envs.cartpole import CartPoleState
from lwr_jax.envs.mountain_car import CarState
from lwr_jax.envs.pendulum import PendulumState


def pump(speed, scale):
    return lambda observation: np.array([scale * np.sign(observation[speed] + 1e-9)], np.float32)


# Gymnasium's name, our task, our state from its, and a driver that reaches walls, limits and goals.
TASKS = {
    "CartPole-v1": (CartPole(), CartPoleState, lambda o: int(o[2] + 0.3 * o[3] > 0.03)),
    "Acrobot-v1": (Acrobot(), AcrobotState, lambda o: 2 * int(o[5] > 0)),
    "Pendulum-v1": (Pendulum(), lambda s, n: PendulumState(*s, n), pump(2, 2.5)),
    "MountainCarContinuous-v0": (MountainCarContinuous(), lambda s, n: CarState(*s, n), pump(1, 1.2)),
}


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize(("x64", "tolerance"), [(True, 1e-6), (False, 1e-4)])
def test_every_step_matches_gymnasium(name, x64, tolerance):
    task, state_of, driver = TASKS[name]
    world, random, endings = gymnasium.make(name), np.random.default_rng(0), set()
    world.action_space.seed(0)
    with jax.enable_x64(x64):
        step, key = jax.jit(task.step), jax.random.key(0)
        for episode, noise in enumerate([0, 0, 0.3, 1]):
            observation, _ = world.reset(seed=episode)
            for count in range(task.max_steps):
                action = world.action_space.sample() if random.random() < noise else driver(observation)
                state = state_of(np.array(world.unwrapped.state, jnp.result_type(float)), count)
                ours = step(state, action, key)[1]
                observation, reward, terminated, truncated, _ = world.step(action)
                np.testing.assert_allclose(ours.observation, observation, atol=tolerance, rtol=tolerance)
                np.testing.assert_allclose(ours.reward, reward, atol=tolerance, rtol=tolerance)
                assert (ours.terminated, ours.truncated) == (terminated, truncated)
                if terminated or truncated:
                    endings.add(bool(terminated))
                    break
    assert (name != "Pendulum-v1") in endings


@pytest.mark.parametrize("name", TASKS)
def test_trajectories_follow_gymnasium_in_float64(name):
    task, state_of, driver = TASKS[name]
    world = gymnasium.make(name)
    observation, _ = world.reset(seed=0)
    world.unwrapped.state = np.array(world.unwrapped.state, np.float64)
    with jax.enable_x64(True):
        state, step, ended = state_of(world.unwrapped.state, 0), jax.jit(task.step), False
        # A balanced pole amplifies rounding, by a factor of e every 12 steps.
        while not ended and state.steps < 200:
            state, ours = step(state, action := driver(observation), jax.random.key(0))
            observation, _, terminated, truncated, _ = world.step(action)
            np.testing.assert_allclose(ours.observation, observation, atol=1e-4)
            assert (ours.terminated, ours.truncated) == (terminated, truncated)
            ended = terminated or truncated


@pytest.mark.parametrize("name", TASKS)
def test_starts_and_actions_match_gymnasium(name):
    task, world = TASKS[name][0], gymnasium.make(name)
    ours = jax.jit(jax.vmap(task.reset))(jax.random.split(jax.random.key(0), 2000))[1]
    theirs = np.stack([world.reset(seed=seed)[0] for seed in range(2000)])
    gap = np.quantile(ours, [0, 0.25, 0.75, 1], axis=0) - np.quantile(theirs, [0, 0.25, 0.75, 1], axis=0)
    assert (np.abs(gap) <= 0.06 * np.ptp(theirs, axis=0)).all()
    space = world.action_space
    assert task.spaces.actions == (space.n if hasattr(space, "n") else (tuple(space.low), tuple(space.high)))
    assert task.max_steps == world.spec.max_episode_steps
