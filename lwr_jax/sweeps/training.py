"""The one training loop, for one seed of any agent on any task.

Episodes are cut into stretches of at most `STRETCH` steps. Random numbers are drawn, and episodes begun and
ended, between stretches, which keeps all that out of the step. Every draw depends only on the seed, the
episode's number and the step within it, so training can stop after any stretch and go on with the same bits.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment, Outcome, Spaces
from lwr_jax.loops import bounded_while, when

STRETCH = 32
# Steps that a batch compiles together. On an H100, two are a tenth faster than one, and more add little.
UNROLL = 2
INITIAL_STREAM, TRAINING_STREAM, EVALUATION_STREAM = range(3)


class Episode(NamedTuple):
    """The totals of an episode, or arrays of them."""

    steps: Any
    returns: Any
    successes: Any


class Progress(NamedTuple):
    """Everything that changes as one seed trains."""

    learner: Any  # the agent's state
    world: Any  # the environment's state
    action: Array  # to be taken next
    totals: Episode  # of the episode under way
    ended: Array  # [] no episode is under way
    episode: Array  # [] episodes completed


class Job(NamedTuple):
    """What one seed is asked to do. On the host, each array has a leading axis of lanes."""

    task: Environment
    agent: Agent
    seed: Any  # [] uint32
    stream: Any  # [] which of the seed's random streams to use
    until: Any  # [] stop when this many episodes are complete
    budget: Any  # [] or after this many stretches


def stream_key(seed: Array | int, stream: Array | int) -> Array:
    return jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), stream)


def untrained(job: Job) -> Any:
    return job.agent.init(stream_key(job.seed, INITIAL_STREAM), job.task.spaces)


def prepare(job: Job, learner: Any, episode: Array) -> Progress:
    """Ready to begin episode number `episode` with the agent's state `learner`."""
    nothing = Progress(learner, None, jnp.zeros(()), _no_totals(), jnp.array(True), episode)
    shapes = jax.eval_shape(_begin, job, nothing, stream_key(0, 0))
    blank = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), (shapes.world, shapes.action))
    return nothing._replace(world=blank[0], action=blank[1])


def advance(job: Job, progress: Progress, stretches: int) -> tuple[Progress, Episode]:
    """Train for at most `stretches` stretches or up to a plan. The log starts with the episodes ended."""
    key, first = stream_key(job.seed, job.stream), progress.episode

    def waiting(progress: Progress) -> Array:
        return (progress.episode > first) & progress.ended & job.agent.plan_due(progress.learner)

    def unfinished(carry: tuple[Array, Progress, Episode]) -> Array:
        spent, progress, _ = carry
        return (spent < job.budget) & (progress.episode < job.until) & ~waiting(progress)

    def logged_stretch(i: Array, carry: tuple[Array, Progress, Episode]) -> tuple[Array, Progress, Episode]:
        _, progress, log = carry
        row = progress.episode - first
        progress = _stretch(job, progress, jax.random.fold_in(key, progress.episode))
        log = jax.tree.map(lambda column, total: column.at[row].set(total), log, progress.totals)
        return i + 1, progress, log

    empty = jax.tree.map(lambda total: jnp.zeros(stretches, total.dtype), progress.totals)
    _, progress, log = bounded_while(unfinished, logged_stretch, (jnp.int32(0), progress, empty), stretches)
    # A batch pays for a plan whether or not a seed needs it, so seeds wait for the end of the call.
    return progress._replace(learner=when(waiting(progress), job.agent.plan, progress.learner)), log


def _no_totals() -> Episode:
    return Episode(jnp.int32(0), jnp.zeros(()), jnp.array(False))


def begin_draws(job: Job, episode_key: Array) -> tuple[Array, Any]:
    """The key of an episode's reset, and the noise of its first action."""
    noise = job.agent.noise(jax.random.fold_in(episode_key, 1), job.task.spaces, 1)
    return jax.random.fold_in(episode_key, 0), jax.tree.map(lambda draws: draws[0], noise)


def stretch_draws(job: Job, episode_key: Array, steps: Array) -> tuple[Array, Any]:
    """The environment's keys and the agent's noise for the stretch that starts after `steps` steps."""
    keys = jax.random.split(jax.random.fold_in(episode_key, steps + 2), STRETCH)
    return keys, job.agent.noise(jax.random.fold_in(episode_key, steps + 3), job.task.spaces, STRETCH)


def _begin(job: Job, progress: Progress, episode_key: Array) -> Progress:
    reset_key, noise = begin_draws(job, episode_key)
    world, observation = job.task.reset(reset_key)
    learner, action = job.agent.begin(progress.learner, observation, noise)
    return Progress(learner, world, action, _no_totals(), jnp.array(False), progress.episode)


def _stretch(job: Job, progress: Progress, episode_key: Array) -> Progress:
    progress = when(progress.ended, lambda progress: _begin(job, progress, episode_key), progress)
    draws = stretch_draws(job, episode_key, progress.totals.steps)

    def step(i: Array, progress: Progress) -> Progress:
        key, noise = jax.tree.map(lambda draw: draw[i], draws)
        world, outcome = job.task.step(progress.world, progress.action, key)
        steps = progress.totals.steps + 1
        # The limit holds even for an environment that does not report it, so that every sweep ends.
        outcome = outcome._replace(truncated=outcome.truncated | job.task.out_of_time(steps))
        learner, action = job.agent.step(progress.learner, outcome, noise)
        totals = Episode(steps, progress.totals.returns + outcome.reward, jnp.asarray(outcome.success))
        return Progress(
            learner, world, action, totals, outcome.terminated | outcome.truncated, progress.episode
        )

    def finish(progress: Progress) -> Progress:
        return progress._replace(learner=job.agent.finish(progress.learner), episode=progress.episode + 1)

    progress = bounded_while(lambda progress: ~progress.ended, step, progress, STRETCH, UNROLL)
    return when(progress.ended, finish, progress)


class Frozen(Agent):
    """An agent's greedy policy, so that the training loop also evaluates."""

    trained: Agent

    def noise(self, key: Array, spaces: Spaces, steps: int) -> None:
        return None

    def begin(self, state: Any, observation: Array, noise: None) -> tuple[Any, Array]:
        return state, self.trained.greedy(state, observation)

    def step(self, state: Any, outcome: Outcome, noise: None) -> tuple[Any, Array]:
        return self.begin(state, outcome.observation, noise)
