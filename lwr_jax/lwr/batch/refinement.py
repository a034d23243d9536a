"""Fit centres, metrics and coefficients together on a batch, by descent on the blend's error."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, final

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax._xla.kernels import tracing
from lwr_jax.config import Config, setting
from lwr_jax.errors import UsageError
from lwr_jax.lwr.adaptive.rehearsal import GOLDEN
from lwr_jax.lwr.adaptive.state import restandardized, without_history
from lwr_jax.lwr.batch import matrices
from lwr_jax.lwr.model import State
from lwr_jax.lwr.online import checked_samples

JITTER_DRAWS = 61
LEAST_NOISE = 1e-6
# The loss grows linearly beyond this many deviations of the noise, so that a wild target has bounded pull.
HUBER = 3.0
# Rows further out than this in the model's coordinates are left out: their squares would swamp all others.
FARTHEST = 1e4
# Beyond this many inputs the rate falls and fields stiffen, since each has more ways to fit the noise.
FEW_INPUTS = 8
# One compiled call does about this many multiplications, and so lasts a fraction of a second.
CALL_WORK = 2**30


@final
class Refinement(Config, tag="lwr-refinement"):
    """The objective is Huber's loss of the error over the noise, summed over rows, plus the two penalties."""

    steps: int = setting(0, "optimiser steps; 0 chooses by the number of rows", low=0, high=10**6)
    batch_size: int = setting(128, "rows per step; 0 for all, as line searches need", low=0)
    learning_rate: float = setting(0.2, "peak rate of the default optimiser, for few inputs", positive=True)
    smoothing: float = setting(0.15, "penalty on local models that differ from their mean", low=0)
    stiffness: float = setting(0.5, "penalty on changes of each field", low=0)
    jitter: float = setting(0.05, "noise on the input that fields see in a minibatch, in widths", low=0)

    def step_count(self, rows: int) -> int:
        """The optimiser steps for so many rows."""
        return self.steps or min(max(rows // 16, 1000), 30_000)


class _Problem(NamedTuple):
    state: State
    start: matrices.Start
    xs: Array  # [row, input] standardised
    ys: Array  # [row, output]
    weights: Array  # [row]
    noise: Array  # [output]
    batches: Array  # [step, batch] row numbers
    jitters: Array  # [draw, batch, input]


def refine(
    config: Refinement,
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    weights: ArrayLike = 1.0,
    optimizer: optax.GradientTransformation | None = None,
    *,
    report: Callable[[int], Any] | None = None,
) -> State:
    """Improve a model that `fit` has started.

    P and the noise are measured anew on the batch, so online updates can go on. Rows that `update` would skip
    are left out. Outside `jit` it works in short calls, so Ctrl-C stops it.

    Args:
        config, state: the settings and the model.
        xs, ys, weights: [sample, input], [sample, *output], and [sample] or one weight for all.
        optimizer: any optax optimiser. The default is Adam with cosine decay.
        report: called now and then with the number of steps taken since the last time.

    Returns:
        The refined model.
    """
    samples = checked_samples(state, xs, ys, weights, batch=True)
    if not len(samples[0]) or (not isinstance(state.active, jax.core.Tracer) and not state.active.any()):
        raise UsageError("refine needs samples and a model with units: call fit first")
    config = config.validated()
    problem, carry = _prepare(config, state, *samples, optimizer)
    steps, work = len(problem.batches), (config.batch_size or len(samples[0])) * state.covariance_root.size
    stride = steps if tracing() else max(CALL_WORK // work, 1)
    for first in range(0, steps, stride):
        last = min(first + stride, steps)
        carry = jax.block_until_ready(_descend(config, problem, carry, first, last, optimizer))
        if report:
            report(last - first)
    return _finish(problem, carry[0])


@functools.partial(jax.jit, static_argnames="optimizer")
def _prepare(
    config: Refinement, state: State, xs: Array, ys: Array, weights: Array, optimizer: Any
) -> tuple[_Problem, Any]:
    state, dtype = restandardized(state) if state.learner else state, state.centers.dtype
    xs, ys = state.inputs.standardize(xs, dtype), state.targets.standardize(ys, dtype).reshape(len(xs), -1)
    valid = jnp.isfinite(xs.sum(1) + ys.sum(1) + weights) & (weights > 0)
    valid &= jnp.abs(xs).max(1) < (FARTHEST if state.learner else jnp.inf)
    xs, ys = (jnp.where(valid[:, None], array, 0) for array in (xs, ys))
    weights, start = jnp.where(valid, weights, 0), matrices.start_from(state)
    trust = state.mass * state.active + 1e-30
    noise = (state.noise.reshape(-1, len(trust)) * trust[None]).sum(-1) / trust.sum() + LEAST_NOISE

    # Each row is drawn as often as its weight says.
    steps, cumulative = config.step_count(len(xs)), jnp.cumsum(weights)
    draws = jnp.arange(steps * config.batch_size, dtype=jnp.uint32) * jnp.uint32(GOLDEN)
    rows = jnp.searchsorted(
        cumulative, draws.astype(dtype) * (cumulative[-1] * (1 - 1e-6) / 2.0**32), "right"
    )
    jitters = jax.random.normal(jax.random.key(0), (JITTER_DRAWS, config.batch_size, xs.shape[1]), dtype)
    jitters *= config.jitter / jnp.mean(start.sharpness, 0, where=state.active[:, None])[None, None]
    problem = _Problem(state, start, xs, ys, weights, noise, rows.reshape(steps, config.batch_size), jitters)
    change = matrices.no_change(start)
    return problem, (change, _solver(config, problem, optimizer).init(change))


@functools.partial(jax.jit, static_argnames="optimizer")
def _descend(config: Refinement, problem: _Problem, carry: Any, first: int, last: int, optimizer: Any) -> Any:
    _, start, xs, ys, weights, noise, batches, jitters = problem
    solver, total = _solver(config, problem, optimizer), weights.sum() + 1e-30

    def objective(change: matrices.Change, x: Array, y: Array, weight: Any, jitter: Array | float) -> Array:
        model = matrices.apply(start, change)
        error = (matrices.blend(model, matrices.shares(model, x + jitter), x) - y) * lax.rsqrt(noise)[None]
        penalty = config.smoothing * matrices.roughness(model) + config.stiffness / _ease(
            problem
        ) * matrices.strain(change)
        return (2 * weight * optax.huber_loss(error, delta=HUBER).sum(1)).sum() + penalty / total

    def step(count: Array, carry: tuple[matrices.Change, optax.OptState]) -> tuple[Any, optax.OptState]:
        (change, solver_state), chosen = carry, batches[count]
        batch = (
            (xs[chosen], ys[chosen], 1 / config.batch_size, jitters[count % JITTER_DRAWS])
            if config.batch_size
            else (xs, ys, weights / total, 0.0)
        )

        def loss(change: matrices.Change) -> Array:
            return objective(change, *batch)

        value, grad = jax.value_and_grad(loss)(change)
        update, solver_state = solver.update(
            grad, solver_state, change, value=value, grad=grad, value_fn=loss
        )
        return optax.apply_updates(change, update), solver_state

    return lax.fori_loop(first, last, step, carry)


@jax.jit
def _finish(problem: _Problem, change: matrices.Change) -> State:
    state, start, xs, ys, weights, noise, *_ = problem
    state = matrices.restate(state, matrices.apply(start, change), xs, ys, weights, noise)
    return without_history(state) if state.learner else state


def _ease(problem: _Problem) -> float:
    return min(FEW_INPUTS / problem.xs.shape[1], 1)


def _solver(config: Refinement, problem: _Problem, optimizer: Any) -> optax.GradientTransformationExtraArgs:
    steps, rate = len(problem.batches), config.learning_rate * _ease(problem)
    schedule = optax.warmup_cosine_decay_schedule(0, 1, steps // 20, steps + 1)
    adam = optax.chain(optax.clip_by_global_norm(10), optax.adam(schedule, b2=0.99), optax.scale(rate))
    return optax.with_extra_args_support(optimizer or adam)
