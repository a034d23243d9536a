"""One seed's place in its training, and the three things that change it: begin, step and finish."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.base import Agent
from lwr_jax.envs import boundary
from lwr_jax.envs.base import Environment
from lwr_jax.envs.types import Box
from lwr_jax.sweeps.draws import first_draws
from lwr_jax.sweeps.fingerprint import users_code

# An observation counts as outside its box when it is beyond it by more than rounding explains.
BOX_TOLERANCE = 1e-5


class Episode(NamedTuple):
    """The totals of an episode, or arrays of them."""

    steps: Any
    returns: Any
    successes: Any


class Progress(NamedTuple):
    """Everything that changes as one seed trains."""

    learner: Any  # the agent's state
    world: Any  # the task's state
    action: Array  # to be taken next
    totals: Episode  # of the episode under way
    ended: Array  # [] no episode is under way
    episode: Array  # [] episodes completed
    outside: Array  # [] steps whose observation was outside the box or NaN, or whose action did not exist


def begin(
    task: Environment, agent: Agent, progress: Progress, episode_key: Array, start: Any = None
) -> Progress:
    """Reset the task, unless the `start` that this gives is known, and choose the first action."""
    reset_key, noise = first_draws(agent, task.spaces, episode_key)
    world, observation = start or task.reset(reset_key)
    learner, action = agent.begin(progress.learner, observation, noise)
    return progress._replace(
        learner=learner,
        world=world,
        action=boundary.checked_action(action, task.spaces.actions),
        totals=_no_totals(),
        ended=jnp.array(False),
    )


def step(task: Environment, agent: Agent, progress: Progress, key: Array, noise: Any) -> Progress:
    """Take the chosen action, learn from it, and choose the next."""
    observations, actions = task.spaces
    world, outcome = task.step(progress.world, progress.action, key)
    steps = progress.totals.steps + 1
    # The limit holds even for a task that does not report it, so that every sweep ends.
    outcome = outcome._replace(truncated=outcome.truncated | task.out_of_time(steps))
    learner, action = agent.step(progress.learner, outcome, noise)
    # A task may end an episode because it left the box.
    strayed = (
        False if task.confined is True else ~_inside(observations, outcome.observation) & ~outcome.terminated
    )
    if isinstance(actions, int) and any(users_code(agent)):
        strayed |= (progress.action < 0) | (progress.action >= actions)
    return progress._replace(
        learner=learner,
        world=world,
        action=boundary.checked_action(action, actions),
        totals=Episode(steps, progress.totals.returns + outcome.reward, outcome.success),
        ended=outcome.terminated | outcome.truncated,
        outside=progress.outside + strayed,
    )


def finish(agent: Agent, progress: Progress) -> Progress:
    """Count the episode that has just ended."""
    return progress._replace(learner=agent.finish(progress.learner), episode=progress.episode + 1)


def logged(task: Environment, progress: Progress) -> dict[str, Array]:
    """What is kept of an episode that ends here: its totals, and the task's own metrics."""
    metrics = boundary.checked_metrics(task.episode_metrics(progress.world))
    return progress.totals._asdict() | {f"metrics.{name}": value for name, value in metrics.items()}


def conformed(before: Progress, after: Progress, convert: Any = boundary.conformed) -> Progress:
    """`after`, with its states checked against those of `before` and given the same types."""
    learner = convert(before.learner, after.learner, "the agent's")
    return after._replace(learner=learner, world=convert(before.world, after.world, "the task's"))


def dry_run(task: Environment, agent: Agent, key: Array) -> list[Progress]:
    """One of everything that training does: the progress at first, then after each part.

    Tracing it raises the task's and the agent's errors, and the last has the types that the loop carries.
    """
    learner = agent.init(key, task.spaces)
    world, _ = task.reset(key)
    learner, world = jax.tree.map(jnp.asarray, (learner, world))
    stages = [at_start(learner, world, None)]
    noise = jax.tree.map(lambda draws: draws[0], agent.noise(key, task.spaces, 1))
    for part in (
        lambda progress: begin(task, agent, progress, key),
        lambda progress: step(task, agent, progress, key, noise),
        lambda progress: finish(agent, progress),
        lambda progress: progress._replace(learner=agent.plan(progress.learner)),
    ):
        stages.append(conformed(stages[-1], part(stages[-1]), boundary.promoted))
    return stages


def at_start(learner: Any, world: Any, action: Any) -> Progress:
    """Before the first episode. `world` and `action` only hold a place."""
    return Progress(learner, world, action, _no_totals(), jnp.array(True), jnp.int32(0), jnp.uint32(0))


def untrained(task: Environment, agent: Agent, key: Array, like: Progress) -> Progress:
    """The progress of a new agent made from `key`, in the types of `like`."""
    learner = boundary.conformed(like.learner, agent.init(key, task.spaces), "the agent's")
    world, action = jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), (like.world, like.action))
    return at_start(learner, world, action)


def _no_totals() -> Episode:
    return Episode(jnp.int32(0), jnp.zeros(()), jnp.array(False))


def _inside(box: Box, observation: Array) -> Array:
    low, high = np.array(box)
    margin = BOX_TOLERANCE * np.maximum(abs(low), abs(high))
    margin = np.where(np.isfinite(margin), margin, 0)
    low, high = (end.astype(observation.dtype) for end in (low - margin, high + margin))
    return ((observation >= low) & (observation <= high)).all()
