"""Batch fitting: several models, each grown on its own order of the rows and then refined.

Each member is kept from a different tenth of the rows. Its errors there decide how far to trust the members
over one linear model, and how wide the intervals are.
"""

import concurrent.futures
import math
import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.lwr import blocks, growth, scaling
from lwr_jax.lwr.adaptive import Adaptive, empty
from lwr_jax.lwr.prediction import deviation, predict
from lwr_jax.lwr.refinement import Refinement, refine
from lwr_jax.lwr.state import State

# Refinement wants its units early and distinct.
START = Adaptive(growing=growth.Rule(split_after=2.0, narrowing=2.5))
FOLDS = 10
# Members are trusted only as far as their gain over the linear model exceeds this many standard errors.
SIGNIFICANCE = 2.0
# The mean of |z| for a standard normal z.
MEAN_ABSOLUTE_NORMAL = math.sqrt(2 / math.pi)


class Rows(NamedTuple):
    xs: np.ndarray  # [row, input]
    ys: np.ndarray  # [row, output]
    weights: np.ndarray  # [row]

    def take(self, index: np.ndarray) -> "Rows":
        return Rows(self.xs[index], self.ys[index], self.weights[index])


def distinct(rows: Rows) -> Rows:
    """Sorted, with equal rows merged and weights of mean 1: a weight of 2 is then exactly a repeated row."""
    rows = rows.take(rows.weights > 0)
    table, index = np.unique(np.hstack([rows.xs, rows.ys]), axis=0, return_inverse=True)
    weights = np.bincount(index.ravel(), rows.weights / rows.weights.max())
    return Rows(table[:, : rows.xs.shape[1]], table[:, rows.xs.shape[1] :], weights / weights.mean())


def fit(config: Adaptive, refinement: Refinement | None, rows: Rows, members: int, seed: int) -> list[State]:
    """Members whose mean prediction is the fit. `rows` should be `distinct`."""
    count, inputs = rows.xs.shape
    length = max(2 ** math.ceil(math.log2(count)), 1024)
    refinement = refinement or Refinement(steps=min(max(length // 16, 1000), 30_000))
    affordable = 2 ** round(math.log2(max(count / (2 * (inputs + 1) ** 1.5), 8)))
    config = config.replace(capacity=config.capacity or min(affordable, config.slots(inputs)))
    start = empty(config, inputs, rows.ys.shape[1])
    start = start._replace(inputs=_scaling(rows.xs, rows.weights), targets=_scaling(rows.ys, rows.weights))
    generators = np.random.default_rng(seed).spawn(members + 1)
    folds = generators[-1].permutation(count) % FOLDS if count > 1 else np.full(1, -1)
    held = [folds == member % FOLDS for member in range(members)]
    precise = start.centers.dtype == np.float64

    def train(member: int) -> State:
        own = rows.take(generators[member].permutation(np.flatnonzero(~held[member])))
        with jax.enable_x64(precise):
            state, _ = blocks.learn(config, start, *own)
            xs, ys, weights = (blocks.padded(array, length) for array in own)
            state = refine(refinement, state, xs, ys, weights)
        if not all(np.isfinite(array).all() for array in state[:4]):
            raise UsageError("refinement diverged: lower its learning_rate")
        return state

    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        states = list(pool.map(train, range(members)))
    return _calibrated(states, rows, held) if count > 1 else states


def _scaling(values: np.ndarray, weights: np.ndarray) -> scaling.Scaling:
    mean = np.average(values, 0, weights)
    spread = np.sqrt(np.average(np.square(values - mean), 0, weights)) * (np.ptp(values, axis=0) > 0)
    return scaling.fixed(jnp.asarray(mean), jnp.asarray(spread))


def _calibrated(states: list[State], rows: Rows, held: list[np.ndarray]) -> list[State]:
    """Shrink toward the linear model, and scale the noise, by what the held-out rows show."""
    inputs, targets = states[0].inputs, states[0].targets
    design = np.column_stack([_standardized(inputs, rows.xs), np.ones(len(rows.xs))])
    standard = Rows(design, _standardized(targets, rows.ys), rows.weights)
    parts = []
    for state, out in zip(states, held, strict=True):
        if out.any():
            linear = design[out] @ _plane(standard.take(~out))
            own = _standardized(targets, blocks.query(predict, state, rows.xs[out]))
            spread = blocks.query(deviation, state, rows.xs[out]) / np.maximum(
                np.asarray(targets.scale), 1e-30
            )
            parts.append((standard.ys[out] - linear, own - linear, spread, rows.weights[out, None]))
    residual, correction, spread, weight = map(np.concatenate, zip(*parts, strict=True))
    power = (weight * correction**2).sum(0) + 1e-30
    trust = (weight * residual * correction).sum(0) / power
    doubt = np.square(weight * correction * (residual - trust * correction)).sum(0) / power**2
    trust = np.clip(trust - SIGNIFICANCE**2 * doubt / np.maximum(trust, 1e-30), 0, 1)
    miss = (weight * np.abs(residual - trust * correction)).sum(0)
    widening = miss / (MEAN_ABSOLUTE_NORMAL * (weight * spread).sum(0) + 1e-30)
    plane = _plane(standard).T

    def adjusted(state: State) -> State:
        linear = np.repeat(plane[..., None], len(state.active), -1)
        linear[:, -1] += plane[:, :-1] @ np.asarray(state.centers)
        coefficients = linear + trust[:, None, None] * (np.asarray(state.coefficients) - linear)
        noise = np.asarray(state.noise) * np.minimum(widening, 1e9)[:, None] ** 2
        return state._replace(coefficients=jnp.asarray(coefficients), noise=jnp.asarray(noise))

    return [adjusted(state) for state in states]


def _standardized(columns: scaling.Scaling, values: np.ndarray) -> np.ndarray:
    scale = np.asarray(columns.scale)
    return (values - np.asarray(columns.shift)) / np.where(scale > 0, scale, np.inf)


def _plane(rows: Rows) -> np.ndarray:
    """Weighted least squares, as [input + 1, output]. Directions that float32 cannot resolve are dropped."""
    root = np.sqrt(rows.weights)[:, None]
    return np.linalg.lstsq(root * rows.xs, root * rows.ys, rcond=1e-5)[0]
