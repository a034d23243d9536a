"""Batch fitting: several models, each grown on its own order of the rows and then refined.

Each member is kept from a different tenth of the rows. Its errors there decide how far to trust the members
over one linear model, and how wide the intervals are.
"""

import concurrent.futures
import math
import os
import threading
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from lwr_jax.errors import UsageError
from lwr_jax.lwr import online
from lwr_jax.lwr.adaptive import Adaptive, rehearsal
from lwr_jax.lwr.adaptive.learner import blank
from lwr_jax.lwr.adaptive.state import started
from lwr_jax.lwr.batch import calibration
from lwr_jax.lwr.batch.refinement import FEW_INPUTS, Refinement, refine
from lwr_jax.lwr.batch.rows import Rows, detail_widths, distinct, groups, moments, wild
from lwr_jax.lwr.model import Scaling, State, check_size
from lwr_jax.lwr.prediction import in_blocks, predict

FOLDS = 10
# The rows of the trial model whose errors show fine detail.
PILOT_ROWS = 10_000
# Fewer rows with wild inputs than this are left out. More get this many units of their own.
LEAST_WILD_ROWS, WILD_UNITS = 10, 16
# Refinement wants its units early and distinct: factors on the online learner's waits, and on its narrowing.
# With many inputs the first splits are mostly along noise, so fields then stay wide.
SOONER, NARROWER = 0.33, 1.35


def fit(
    config: Adaptive,
    refinement: Refinement,
    rows: Rows,
    members: int,
    seed: int,
    dtype: str,
    progress: bool = False,
) -> list[State]:
    """Fit members whose mean prediction is the model. Ctrl-C stops them all.

    Args:
        config, refinement: the settings of the online learner that starts each member, and of its refinement.
        rows: in float64 and the caller's units, with a weight above 0.
        members: how many.
        seed: orders and holds out the rows.
        dtype: the precision of the units. Their scalings are float64.
        progress: show a progress bar.

    Returns:
        The members, as NumPy arrays.
    """
    check_size(rows.xs.shape[1], config.slots(rows.xs.shape[1]))
    rows = distinct(rows)
    is_wild = np.asarray(wild(rows.xs).any(1))
    is_wild &= not is_wild.all()
    scalings = [Scaling(*moments(values[~is_wild], rows.weights[~is_wild])) for values in rows[:2]]
    standard = rows.mapped(_standardized, *scalings)
    core, outliers = standard.take(~is_wild), standard.take(is_wild)
    generator = np.random.default_rng(seed)
    labels = groups(core.xs)
    labels = labels if labels.max() >= 2 * FOLDS else np.arange(len(labels))
    folds = generator.permutation(labels.max() + 1)[labels] % FOLDS if len(labels) > 1 else np.full(1, -1)
    held = [folds == member % FOLDS for member in range(members)]
    orders = [generator.permutation(len(labels)) for _ in held]
    own = [core.take(order[~out[order]]) for order, out in zip(orders, held, strict=True)]
    spacings = [
        calibration.spacing(rows.xs[: config.stored_rows], core.xs[order[out[order]]])
        for rows, order, out in zip(own, orders, held, strict=True)
    ]
    with jax.enable_x64(dtype == "float64"):
        starting = _starting(config, *core.xs.shape)
        states = _trained(starting, refinement, own, len(labels), progress)
        states = [_with_rows(config, *member) for member in zip(states, own, spacings, strict=True)]
        states = calibration.calibrated(states, core, held) if len(labels) > 1 else states
        if is_wild.sum() >= LEAST_WILD_ROWS and not config.capacity:
            outliers = outliers.take(generator.permutation(is_wild.sum()))
            extra = _grown(starting.replace(capacity=WILD_UNITS), outliers, np.ones(core.xs.shape[1]))
            states = [_joined(state, extra) for state in states]
    with jax.enable_x64(True):
        raw = [rows.mapped(Scaling.restore, *scalings) for rows in own]
        states = [state._replace(inputs=scalings[0], targets=scalings[1]) for state in states]
        return [_with_rows(config, *member) for member in zip(states, raw, spacings, strict=True)]


def _starting(config: Adaptive, count: int, inputs: int) -> Adaptive:
    """The online learner for shuffled rows and a refinement to come."""
    affordable = 2 ** round(math.log2(max(count / (2 * (inputs + 1) ** 1.5), 8)))
    rule = config.growing
    return config.replace(
        capacity=config.capacity or min(affordable, 64 if inputs <= 2 else 192, 2 * config.slots(inputs)),
        stored_rows=1,
        rehearsals=0,
        resolution=0.0,
        drift_rate=0.0,
        sharpening=0.0,
        growing=rule.replace(
            split_after=SOONER * rule.split_after,
            narrowing=rule.narrowing * (NARROWER if inputs <= FEW_INPUTS else 1),
            patience=max(rule.patience / 2, 1),
        ),
    )


def _trained(
    config: Adaptive, refinement: Refinement, own: list[Rows], count: int, progress: bool
) -> list[State]:
    length, precise = max(2 ** math.ceil(math.log2(count)), 1024), jnp.result_type(float) == np.float64
    total = sum(len(rows.xs) + refinement.step_count(length) * max(refinement.batch_size, 1) for rows in own)
    stopping, bar = threading.Event(), tqdm(total=total, unit="rows", unit_scale=True, disable=not progress)

    def advance(rows: int) -> None:
        bar.update(rows)
        if stopping.is_set():
            raise concurrent.futures.CancelledError

    def find_detail() -> np.ndarray:
        with jax.enable_x64(precise):
            pilot = own[0].take(slice(PILOT_ROWS))
            state = _grown(config, pilot, np.ones(pilot.xs.shape[1]))
            return detail_widths(pilot.xs, (pilot.ys - in_blocks(predict, state, pilot.xs)).sum(1))

    def train(rows: Rows) -> State:
        with jax.enable_x64(precise):
            state = _grown(config, rows, widths, advance)
            samples = (online.padded(array, length) for array in rows)
            state = refine(
                refinement,
                state,
                *samples,
                report=lambda steps: advance(steps * max(refinement.batch_size, 1)),
            )
        if not all(np.isfinite(array).all() for array in state[:4]):
            raise UsageError("refinement diverged: lower its learning_rate")
        return _unshifted(jax.device_get(state))

    # This thread only waits, so Ctrl-C reaches it even while the others compile.
    pool = concurrent.futures.ThreadPoolExecutor(os.cpu_count())
    try:
        widths = pool.submit(find_detail).result()
        return list(pool.map(train, own))
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)
        bar.close()


def _grown(
    config: Adaptive, rows: Rows, widths: np.ndarray, advance: Callable[[int], Any] = lambda _: None
) -> State:
    """One online pass over standardised rows, with new fields scaled by `widths` [input]."""
    state = blank(config, Scaling.identity(rows.xs.shape[1:]), Scaling.identity(rows.ys.shape[1:]))
    known = state.learner.spread
    narrowed = known._replace(deviation=np.append(widths, np.ones(rows.ys.shape[1])))
    state, length = state._replace(learner=state.learner._replace(spread=narrowed)), online.block_rows(state)
    for start in range(0, len(rows.xs), length):
        state, info = online.fit(config, state, *rows.take(slice(start, start + length)))
        advance(len(info.skipped))
    return state._replace(learner=state.learner._replace(spread=known))


def _joined(state: State, other: State) -> State:
    arrays = jax.tree.map(lambda a, b: np.concatenate([a, b], -1), state.per_unit(), other.per_unit())
    return state.with_per_unit(arrays)


def _unshifted(state: State) -> State:
    """The same model without the shifts that refinement has given its coordinates."""
    coefficients = state.coefficients.copy()
    coefficients[:, -1] += state.targets.shift[:, None]
    inputs, targets = (own._replace(shift=0 * own.shift) for own in (state.inputs, state.targets))
    centers = state.centers + state.inputs.shift[:, None]
    return state._replace(centers=centers, coefficients=coefficients, inputs=inputs, targets=targets)


def _with_rows(config: Adaptive, state: State, rows: Rows, spacing: float) -> State:
    """A member with some of its rows stored, for its intervals and for online learning to go on."""
    learner, rows = started(state, config.stored_rows).learner, rows.take(slice(config.stored_rows))
    store = rehearsal.filled(learner.store, np.hstack(rows[:2]), rows.weights, spacing)
    return jax.device_get(
        state._replace(learner=learner._replace(per_unit=state.learner.per_unit, store=store))
    )


def _standardized(columns: Scaling, values: np.ndarray) -> np.ndarray:
    return np.clip((values - columns.shift) / np.where(columns.scale > 0, columns.scale, np.inf), -1e9, 1e9)
