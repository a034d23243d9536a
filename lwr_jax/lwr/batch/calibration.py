"""Use the rows that each member of a committee was kept from to set how far it is trusted."""

import jax
import numpy as np

from lwr_jax.lwr.adaptive.state import with_statistics
from lwr_jax.lwr.batch.rows import Rows
from lwr_jax.lwr.model import State
from lwr_jax.lwr.prediction import deviation, in_blocks, predict

# Members are trusted only as far as their gain over the linear model exceeds this many standard errors.
SIGNIFICANCE = 2.0
# Intervals are matched to the errors at this quantile, where |z| of a standard normal has this value.
QUANTILE, NORMAL_QUANTILE = 0.9, 1.645
# Rows whose error is beyond this many deviations count less and less.
OUTLYING = 6.0
# Held-out rows whose distance to the stored rows is measured.
PROBES = 64


def calibrated(states: list[State], rows: Rows, held: list[np.ndarray]) -> list[State]:
    """Shrink the members toward one linear model unless they clearly beat it, and scale their noise.

    Args:
        states: the members, whose coordinates are those of `rows`.
        rows: all rows.
        held: for each member, which rows [row] it has not seen.

    Returns:
        The adjusted members.
    """
    miss = np.abs(rows.ys - in_blocks(predict, states[0], rows.xs))
    limit = OUTLYING * np.quantile(miss, QUANTILE, axis=0) / NORMAL_QUANTILE + 1e-30
    weights = rows.weights / np.maximum(miss / limit, 1).max(1) ** 2
    design = Rows(np.column_stack([rows.xs, np.ones(len(weights))]), rows.ys, weights)
    parts = []
    for state, out in zip(states, held, strict=True):
        if out.any():
            linear = design.xs[out] @ _plane(design.take(~out))
            own, spread = (in_blocks(query, state, rows.xs[out]) for query in (predict, deviation))
            parts.append((rows.ys[out] - linear, own - linear, spread, weights[out, None]))
    residual, correction, spread, weight = map(np.concatenate, zip(*parts, strict=True))
    power = (weight * correction**2).sum(0) + 1e-30
    trust = (weight * residual * correction).sum(0) / power
    trust_variance = np.square(weight * correction * (residual - trust * correction)).sum(0) / power**2
    trust = np.clip(trust - SIGNIFICANCE**2 * trust_variance / np.maximum(trust, 1e-30), 0, 1)
    z = np.abs(residual - trust * correction) / (spread + 1e-30)
    widening = np.minimum(np.quantile(z, QUANTILE, axis=0) / NORMAL_QUANTILE, 1e9)
    plane = _plane(design).T

    def adjusted(state: State) -> State:
        state = jax.device_get(state)
        linear = np.repeat(plane[..., None], len(state.active), -1)
        linear[:, -1] += plane[:, :-1] @ state.centers
        coefficients = linear + trust[:, None, None] * (state.coefficients - linear)
        noise = (state.noise * widening[:, None] ** 2).astype(state.noise.dtype)
        state = state._replace(coefficients=coefficients.astype(noise.dtype), noise=noise)
        return with_statistics(state, new_noise=noise)

    return [adjusted(state) for state in states]


def spacing(stored: np.ndarray, unseen: np.ndarray) -> float:
    """The mean distance from `unseen` [row, input] to the nearest of `stored` [row, input], or 0 if none."""
    nearest = [np.linalg.norm(stored - x, axis=1).min() for x in unseen[:PROBES]]
    return float(np.mean(nearest)) if nearest else 0.0


def _plane(rows: Rows) -> np.ndarray:
    """Weighted least squares, as [input + 1, output]. Directions that float32 cannot resolve are dropped."""
    root = np.sqrt(rows.weights)[:, None]
    return np.linalg.lstsq(root * rows.xs, root * rows.ys, rcond=1e-5)[0]
