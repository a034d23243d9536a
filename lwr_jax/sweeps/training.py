"""The one training loop, for one seed of any agent on any task.

Steps are taken in segments. Random numbers are drawn, and episodes begun and ended, between segments, which
keeps all that out of the step. Training can stop after any segment and go on with the same bits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.batching import gathered_when
from lwr_jax._xla.masking import masked
from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment
from lwr_jax.loops import when
from lwr_jax.sweeps import progress as parts
from lwr_jax.sweeps.draws import STEPS_DRAWN, step_draws
from lwr_jax.sweeps.progress import Progress, conformed

T = TypeVar("T")
Log = dict[str, Array]  # each [episode]

# Steps that a batch compiles together. On an H100, two are a tenth faster than one, and more add little.
UNROLL = 2
LONGEST_LOCKSTEP_SEGMENT, STEPS_BETWEEN_PLANS, LOCKSTEP_STEPS = 16, 64, 512


class Job(NamedTuple):
    """What one seed is asked to do."""

    task: Environment
    agent: Agent
    key: Any  # [] of the seed's training or evaluation stream
    until: Any  # [] stop when this many episodes are complete
    budget: Any  # [] or, if the seed runs alone, after this many segments


class Schedule(NamedTuple):
    """The lengths of the nested loops of one call, and whether they branch or keep a batch in lockstep."""

    lockstep: bool
    steps: int  # in a segment
    segments: int  # before a plan
    plans: int  # in a call
    compile: Callable[[Any], Any] = lambda function: function  # applied to the segments, and to the plan
    apply: Callable[..., Any] = lambda step, progress, true: step(progress)  # takes a step that is not masked

    @staticmethod
    def in_lockstep(max_steps: int) -> "Schedule":
        """A lane idles for half a segment after each episode, so short episodes get short segments."""
        steps = min(2 ** max(max_steps.bit_length() - 5, 0), LONGEST_LOCKSTEP_SEGMENT)
        return Schedule(True, steps, STEPS_BETWEEN_PLANS // steps, LOCKSTEP_STEPS // STEPS_BETWEEN_PLANS)

    @property
    def most_episodes(self) -> int:
        """That one call can end."""
        return self.segments * self.plans

    def when(self, condition: Array, change: Callable[[T], T], state: T) -> T:
        """`change(state)` if `condition`, else `state`."""
        return (masked if self.lockstep else when)(condition, change, state)

    def repeat(
        self, wanted: Callable[[T], Array], body: Callable[[T], T], state: T, limit: Any, unroll: int = 1
    ) -> T:
        """Apply `body` while it is `wanted`, at most `limit` times. In lockstep it is applied regardless."""
        if self.lockstep:
            return lax.scan(lambda state, _: (body(state), None), state, length=limit, unroll=unroll)[0]
        return lax.while_loop(
            lambda carry: (carry[0] < limit) & wanted(carry[1]),
            lambda carry: (carry[0] + 1, body(carry[1])),
            (jnp.int32(0), state),
        )[1]


def empty_log(task: Environment, progress: Progress, episodes: int) -> Log:
    """Room for the totals and metrics of so many episodes."""
    return {name: jnp.zeros(episodes, value.dtype) for name, value in parts.logged(task, progress).items()}


def advance(job: Job, progress: Progress, log: Log, first: Array, schedule: Schedule) -> tuple[Progress, Log]:
    """Train for one call, writing episode number `first` + i to row i of `log`."""

    def up_to_a_plan(job: Job, first: Array, carry: tuple[Progress, Log]) -> tuple[Progress, Log]:
        planned = carry[0].episode

        def unfinished(carry: tuple[Progress, Log]) -> Array:
            return (carry[0].episode < job.until) & ~_plan_due(job, carry[0], planned)

        def segment(carry: tuple[Progress, Log]) -> tuple[Progress, Log]:
            return _segment(job, *carry, first, unfinished(carry), schedule)

        return schedule.repeat(
            unfinished, segment, carry, schedule.segments if schedule.lockstep else job.budget
        )

    def train_then_plan(carry: tuple[Progress, Log]) -> tuple[Progress, Log]:
        progress, log = schedule.compile(up_to_a_plan)(job, first, carry)
        return plan_if_due(job, progress, carry[0].episode, schedule.compile), log

    if schedule.plans == 1:
        return train_then_plan((progress, log))
    return schedule.repeat(
        lambda carry: carry[0].episode < job.until, train_then_plan, (progress, log), schedule.plans
    )


def makes_plans(agent: Agent) -> bool:
    """Whether the agent has a `plan` of its own."""
    return type(agent).plan is not Agent.plan


def plan_if_due(job: Job, progress: Progress, planned: Array, compile: Callable[[Any], Any]) -> Progress:
    """Let the agent plan if it is due to, and has completed an episode since it had completed `planned`."""

    def plan(agent: Agent, progress: Progress) -> Progress:
        return conformed(progress, progress._replace(learner=agent.plan(progress.learner)))

    if not makes_plans(job.agent):
        return progress
    due = _plan_due(job, progress, planned)
    return gathered_when(due, lambda progress: compile(plan)(job.agent, progress), progress)


def _plan_due(job: Job, progress: Progress, planned: Array) -> Array:
    return (
        (progress.episode > planned)
        & progress.ended
        & jnp.asarray(job.agent.plan_due(progress.learner), bool)
    )


def _segment(
    job: Job, progress: Progress, log: Log, first: Array, may_begin: Array, schedule: Schedule
) -> tuple[Progress, Log]:
    """Begin an episode if none is under way, take some steps, and finish it if it ends."""
    task, agent, key = job.task, job.agent, jax.random.fold_in(job.key, progress.episode)
    progress = schedule.when(
        progress.ended & may_begin, lambda old: conformed(old, parts.begin(task, agent, old, key)), progress
    )
    under_way, drawn_from = ~progress.ended, progress.totals.steps - progress.totals.steps % STEPS_DRAWN
    draws = step_draws(agent, task.spaces, key, drawn_from)

    def can_step(progress: Progress) -> Array:
        return ~progress.ended & (progress.totals.steps - drawn_from < STEPS_DRAWN)

    def step(progress: Progress) -> Progress:
        index = progress.totals.steps - drawn_from
        own = jax.tree.map(lambda draw: draw.at[index].get(mode="clip", wrap_negative_indices=False), draws)
        return conformed(progress, parts.step(task, agent, progress, *own))

    def finish(carry: tuple[Progress, Log]) -> tuple[Progress, Log]:
        progress, log = carry
        row, values = progress.episode - first, parts.logged(task, progress)
        log = {name: column.at[row].set(values[name]) for name, column in log.items()}
        return conformed(progress, parts.finish(agent, progress)), log

    def body(progress: Progress) -> Progress:
        return (
            masked(can_step(progress), step, progress)
            if schedule.lockstep
            else schedule.apply(step, progress, progress.totals.steps < task.max_steps)
        )

    progress = schedule.repeat(can_step, body, progress, schedule.steps, UNROLL)
    return schedule.when(under_way & progress.ended, finish, (progress, log))
