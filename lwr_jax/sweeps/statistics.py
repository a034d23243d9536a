"""Estimates over seeds, with bootstrap intervals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from lwr_jax.errors import unknown

RESAMPLES, VALUES_AT_ONCE = 2000, 2**22
# With fewer, even a difference of the same sign in every seed arises by chance more than 5% of the time.
FEWEST_SEEDS = 6

STATISTICS: dict[str, Callable[..., Any]] = {
    "mean": np.mean,
    "median": np.median,
    "iqm": lambda values, axis: stats.trim_mean(values, 0.25, axis=axis),
    "variance": lambda values, axis: np.var(values, axis=axis, ddof=1),
}


class Interval(NamedTuple):
    """An estimate, and the ends of its interval."""

    estimate: Any
    low: Any
    high: Any

    def __str__(self) -> str:
        return f"{self.estimate:.4g} [{self.low:.4g}, {self.high:.4g}]"


def interval(values: ArrayLike, statistic: str = "mean", confidence: float = 0.95) -> Interval:
    """A statistic over the last axis, and its percentile-bootstrap interval. The same data give the same one.

    The percentiles are widened as Student's t widens a normal interval (Hesterberg's expanded interval),
    because plain ones are too narrow for few seeds. One seed gives no interval: both ends are NaN.

    Args:
        values: [..., seed].
        statistic: "mean", "median", "iqm" (the interquartile mean) or "variance".
        confidence: the share of such intervals that should hold the true value.

    Returns:
        The estimate and the interval's ends, each [...].
    """
    if statistic not in STATISTICS:
        raise unknown("statistic", statistic, STATISTICS)
    data = np.asarray(values, float)
    count, estimate = data.shape[-1], STATISTICS[statistic](data, axis=-1)
    if count < 2:
        return Interval(estimate, estimate * np.nan, estimate * np.nan)
    quantile = np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, (1 + confidence) / 2)
    bounds = stats.bootstrap(
        (data,),
        STATISTICS[statistic],
        n_resamples=RESAMPLES,
        batch=max(VALUES_AT_ONCE // data.size, 1),
        vectorized=True,
        axis=-1,
        confidence_level=min(2 * special.ndtr(quantile) - 1, 1 - 1e-9),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Interval(estimate, bounds.low, bounds.high)
