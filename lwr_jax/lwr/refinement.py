"""Fit centres, metrics and coefficients together on a batch, by descent on the blend's error."""

import functools

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax.config import Config, setting
from lwr_jax.errors import UsageError
from lwr_jax.lwr import batched
from lwr_jax.lwr.online import checked_samples
from lwr_jax.lwr.state import State

# Multiples of this, modulo 2³², spread evenly, so each row is drawn as often as its weight says.
GOLDEN = 2654435769
JITTER_DRAWS = 61
LEAST_NOISE = 1e-6


class Refinement(Config):
    """The objective is the squared error over the noise, summed over rows, plus the two penalties."""

    steps: int = setting(1000, "optimiser steps", low=1, high=10**6)
    batch_size: int = setting(128, "rows a step; 0 for all, as line searches need", low=0)
    learning_rate: float = setting(0.2, "peak rate of the default optimiser", positive=True)
    smoothing: float = setting(0.15, "penalty on local models that differ from their mean", low=0)
    stiffness: float = setting(0.5, "penalty on changes of each field", low=0)
    jitter: float = setting(0.05, "noise on the input that fields see in a minibatch, in widths", low=0)


def refine(
    config: Refinement,
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    weights: ArrayLike = 1.0,
    optimizer: optax.GradientTransformation | None = None,
) -> State:
    """Improve a model that `fit` has started on `xs` [sample, input] and `ys` [sample, *output].

    The default optimiser is Adam with cosine decay. P and the noise are measured anew on the batch, so online
    updates can go on. Rows that `update` would skip are left out.
    """
    xs = jnp.asarray(xs, state.centers.dtype)
    samples = checked_samples(state, xs, ys, weights, xs.shape[:1])
    if not len(xs) or (not isinstance(state.active, jax.core.Tracer) and not state.active.any()):
        raise UsageError("refine needs samples and a model with units: call fit first")
    return _refine(config.validated(), state, *samples, optimizer)


@functools.partial(jax.jit, static_argnames="optimizer")
def _refine(
    config: Refinement,
    state: State,
    xs: Array,
    ys: Array,
    weights: Array,
    optimizer: optax.GradientTransformation | None,
) -> State:
    xs, ys = state.inputs.standardize(xs), state.targets.standardize(ys).reshape(len(xs), -1)
    valid = jnp.isfinite(xs.sum(1) + ys.sum(1) + weights) & (weights > 0)
    xs, ys, weights = (
        jnp.where(valid[:, None], xs, 0),
        jnp.where(valid[:, None], ys, 0),
        jnp.where(valid, weights, 0),
    )
    start, total = batched.start_from(state), weights.sum() + 1e-30
    trust = state.mass * state.active + 1e-30
    noise = (state.noise * trust).sum(-1).reshape(-1) / trust.sum() + LEAST_NOISE

    def objective(change: batched.Change, x: Array, y: Array, weight: Array, jitter: Array | float) -> Array:
        model = batched.apply(start, change)
        blend = batched.blend(model, batched.shares(model, x + jitter), x)
        penalty = config.smoothing * batched.roughness(model) + config.stiffness * batched.strain(change)
        return (weight * (jnp.square(blend - y) / noise).sum(1)).sum() + penalty / total

    draws = jnp.arange(config.steps * config.batch_size, dtype=jnp.uint32) * jnp.uint32(GOLDEN)
    cumulative = jnp.cumsum(weights)
    rows = jnp.searchsorted(
        cumulative, draws.astype(xs.dtype) * (cumulative[-1] * (1 - 1e-6) / 2.0**32), "right"
    )
    jitters = jax.random.normal(jax.random.key(0), (JITTER_DRAWS, config.batch_size, xs.shape[1]), xs.dtype)
    jitters *= config.jitter / jnp.mean(start.sharpness, 0, where=state.active[:, None])
    solver = optax.with_extra_args_support(optimizer or _adam(config))

    def step(carry: tuple[batched.Change, optax.OptState], turn: tuple[Array, Array]) -> tuple[tuple, None]:
        (change, solver_state), (count, chosen) = carry, turn
        batch = (
            (xs[chosen], ys[chosen], 1 / config.batch_size, jitters[count % JITTER_DRAWS])
            if config.batch_size
            else (xs, ys, weights / total, 0.0)
        )

        def loss(change: batched.Change) -> Array:
            return objective(change, *batch)

        value, grad = jax.value_and_grad(loss)(change)
        update, solver_state = solver.update(
            grad, solver_state, change, value=value, grad=grad, value_fn=loss
        )
        return (optax.apply_updates(change, update), solver_state), None

    change = batched.no_change(start)
    turns = jnp.arange(config.steps), rows.reshape(config.steps, config.batch_size)
    (change, _), _ = lax.scan(step, (change, solver.init(change)), turns)
    return batched.restate(state, batched.apply(start, change), xs, ys, weights)


def _adam(config: Refinement) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(0, 1, config.steps // 20, config.steps + 1)
    return optax.chain(
        optax.clip_by_global_norm(10), optax.adam(schedule, b2=0.99), optax.scale(config.learning_rate)
    )
