"""One episode of a frozen policy, step by step, for pictures and inspection."""

import contextlib
import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment, Outcome
from lwr_jax.envs.boundary import checked_action
from lwr_jax.sweeps.engine.signature import signature_of
from lwr_jax.sweeps.fingerprint import users_code
from lwr_jax.sweeps.policy import frozen_policy
from lwr_jax.sweeps.settings import Setup


class Rollout(NamedTuple):
    """Every step of one episode."""

    states: Any  # the environment's, with a leading axis [step + 1]
    observations: np.ndarray  # [step + 1, observation]
    actions: np.ndarray  # [step, ...]
    rewards: np.ndarray  # [step]
    success: bool


def _act(task: Environment, agent: Agent, state: Any, world: Any, observation: Array, key: Array) -> Any:
    key, step_key = jax.random.split(key)
    action = checked_action(agent.greedy(state, observation), task.spaces.actions)
    return action, *task.step(world, action, step_key), key


_act_compiled = jax.jit(_act)


def rollouts(task: Environment, agent: Agent, state: Any, keys: Iterable[Array]) -> list[Rollout]:
    """Follow `agent.greedy` from the start that `task.reset(key)` gives, for each of `keys`."""
    if make := task.simulator_factory():
        return [_simulated(make, task, agent, state, key) for key in keys]
    # A user's code is compiled anew, since what it reads may have changed.
    act = (
        jax.jit(functools.partial(_act)) if any(users_code(task)) or any(users_code(agent)) else _act_compiled
    )
    return [_rollout(act, task, agent, state, key) for key in keys]


def _rollout(act: Any, task: Environment, agent: Agent, state: Any, key: Array) -> Rollout:
    with jax.enable_x64(any(leaf.dtype == np.float64 for leaf in jax.tree.leaves(state))):
        task, agent = jax.device_put((task, agent))
        world, observation = task.reset(key)
        worlds, observations, actions = [world], [observation], []
        outcomes: list[Outcome] = []
        for _ in range(task.max_steps):
            action, world, outcome, key = act(task, agent, state, worlds[-1], observations[-1], key)
            worlds.append(world)
            observations.append(outcome.observation)
            actions.append(action)
            outcomes.append(outcome)
            if outcome.terminated or outcome.truncated:
                break
    states = jax.tree.map(lambda *leaves: np.stack(leaves), *worlds)
    rewards = np.array([outcome.reward for outcome in outcomes])
    return Rollout(states, np.stack(observations), np.stack(actions), rewards, bool(outcomes[-1].success))


def _simulated(make: Any, task: Environment, agent: Agent, state: Any, key: Array) -> Rollout:
    from lwr_jax.envs.simulation import Simulation  # It imports Gymnasium.

    setup, precise = Setup(task=task, agent=agent), any(x.dtype == np.float64 for x in jax.tree.leaves(state))
    signature = signature_of(setup, "float64" if precise else "float32")
    policy, actions, rewards = (
        frozen_policy(agent, state, task.spaces, signature.dtype, signature.code),
        [],
        [],
    )
    with contextlib.closing(Simulation(make, 1, task.max_steps)) as simulation:
        observations, ended = [simulation.reset([0], [int(jax.random.bits(key, dtype="uint32"))])[0]], False
        while not ended:
            actions.append(policy(observations[-1]))
            outcome = simulation.step(np.array(actions[-1:]))
            observations.append(np.array(outcome.observation[0]))
            rewards.append(outcome.reward[0])
            ended = bool(outcome.terminated[0] or outcome.truncated[0])
    return Rollout(
        None, np.stack(observations), np.stack(actions), np.array(rewards), bool(outcome.success[0])
    )
