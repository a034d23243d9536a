"""The agent's side of a task that is simulated in Python: the host hands it each outcome."""

from typing import final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.kernels import on_cpu, one_kernel
from lwr_jax._xla.masking import masked
from lwr_jax.envs.base import Environment
from lwr_jax.envs.types import Outcome, Spaces
from lwr_jax.sweeps import progress as parts
from lwr_jax.sweeps.draws import STEPS_DRAWN, step_draws
from lwr_jax.sweeps.progress import Progress, conformed
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.training import Job, plan_if_due

IDLE, BEGIN, STEP = range(3)


@final
class Relay(Environment, tag="relay"):
    """Stands in for a simulator under JAX. Its state is the outcome that it will report next."""

    simulated: Spaces

    @property
    def spaces(self) -> Spaces:
        return self.simulated

    def reset(self, key: Array) -> tuple[Outcome, Array]:
        observation = jnp.zeros(len(self.simulated.observations.low))
        return Outcome(observation, jnp.zeros(()), *[jnp.array(False)] * 3), observation

    def step(self, state: Outcome, action: Array, key: Array) -> tuple[Outcome, Outcome]:
        return state, state


def in_jax(setup: Setup) -> Setup:
    """`setup`, with a `Relay` in place of a simulator."""
    task = setup.task
    return (
        setup.replace(task=Relay(simulated=task.spaces, max_steps=task.max_steps))
        if task.simulator_factory()
        else setup
    )


def tick(job: Job, progress: Progress, message: Array) -> Progress:
    """Begin an episode at the message's observation, or take in a step's outcome, or do nothing.

    `message` [observation + 5] is one array, so that it crosses from the host at once: the fields of an
    `Outcome`, and then `IDLE`, `BEGIN` or `STEP`.
    """
    outcome = Outcome(message[:-5], message[-5], message[-4] > 0, message[-3] > 0, message[-2] > 0)
    task, agent, key, kind = job.task, job.agent, jax.random.fold_in(job.key, progress.episode), message[-1]

    def begin(old: Progress) -> Progress:
        return conformed(old, parts.begin(task, agent, old, key, (outcome, outcome.observation)))

    def step(old: Progress) -> Progress:
        index = old.totals.steps % STEPS_DRAWN
        draws = jax.tree.map(
            lambda draw: draw[index], step_draws(agent, task.spaces, key, old.totals.steps - index)
        )
        return conformed(old, parts.step(task, agent, old._replace(world=outcome), *draws))

    stepped = masked(kind == STEP, step, masked(kind == BEGIN, begin, progress))
    finished = masked(
        (kind == STEP) & stepped.ended, lambda old: conformed(old, parts.finish(agent, old)), stepped
    )
    return plan_if_due(job, finished, progress.episode, one_kernel if on_cpu() else lambda plan: plan)
