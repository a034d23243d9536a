"""When a planner explores and when it plans."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.numerics import product, robust_deviation
from lwr_jax.agents.planning import regression
from lwr_jax.agents.planning.replay import Transitions

LONGEST_PAUSE = 100  # episodes between plans
SETTLING_EPISODES = 100  # after so many, the pause has grown to twice the share `slowing` of them
MISS = 8  # an episode that misses a known goal brings the next plan nearer by as much as so many others
# The bonus for novelty has halved after so many goals, or so many episodes of a task that needs no search.
HALVING_GOALS, HALVING_EPISODES, LEAST_BONUS = 3, 10, 0.15


class Schedule(NamedTuple):
    """Counted in episodes."""

    episodes: Array  # [] completed
    next_plan: Array  # [] plan once so many are
    exploring: Array  # [] explore until so many are
    goal_known: Array  # [] an ending worth reaching has been seen


class Outlook(NamedTuple):
    """What the rewards so far say of the task."""

    sparse: Array  # [] most rewards say nothing of the state, and do not pay for going on
    goals: Array  # [] endings worth reaching that are remembered
    searching: Array  # [] nothing has been found that is worth going for
    reward_scale: Array  # []


def first_schedule() -> Schedule:
    """Plan after the first episode."""
    return Schedule(jnp.int32(0), jnp.int32(1), jnp.int32(1), jnp.array(False))


def outlook(seen: Transitions) -> Outlook:
    """Judge the task by the transitions `seen`."""
    lowest, usual, highest = seen.reward_range
    size, code, reward = jnp.maximum(-lowest, highest), seen.raw.code, seen.raw.reward[None]
    effort = jnp.concatenate([code, code**2, jnp.ones_like(reward)])
    law = regression.fit_linear(effort, reward, seen.going_on)
    sparse = robust_deviation(reward - product("of,fs->os", law, effort), seen.going_on)[0] <= 0.01 * size
    sparse &= usual <= 0
    goals = seen.goals.sum()
    return Outlook(sparse, goals, sparse & (goals == 0), jnp.where(size > 0, size, 1))


def bonus(schedule: Schedule, view: Outlook) -> Array:
    """The reward [] for a step from a place never visited. Once it has faded, it is 0."""
    share = 1 / (1 + view.goals / HALVING_GOALS + ~view.searching * schedule.episodes / HALVING_EPISODES)
    return jnp.where(share < LEAST_BONUS, 0, share) * view.reward_scale


def after_plan(schedule: Schedule, view: Outlook, slowing: Array) -> Schedule:
    """Pause for the share `slowing` of the episodes so far, and explore first. A search does both more."""
    share = slowing * jnp.where(view.searching, 0.3, 1 + schedule.episodes / SETTLING_EPISODES)
    pause = jnp.minimum(1 + schedule.episodes * share, LONGEST_PAUSE)
    exploring = 1 + pause * jnp.where(view.searching, 0.5, 0.1)
    now = schedule.episodes
    return Schedule(now, now + pause.astype(now.dtype), now + exploring.astype(now.dtype), view.goals > 0)


def after_episode(schedule: Schedule, terminated: Array) -> Schedule:
    """Count an episode, which `terminated` [] or else ran out of time."""
    missed = schedule.goal_known & ~terminated
    return schedule._replace(
        episodes=schedule.episodes + 1, next_plan=schedule.next_plan - (MISS - 1) * missed.astype(jnp.int32)
    )
