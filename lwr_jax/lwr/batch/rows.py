"""Prepare a table for batch fitting, in NumPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Values are wild if they lie this many times further from the median than all the rest.
WILD_GAP = 4.0
# The greatest fraction of a column that can be wild.
MOST_WILD = 0.1
# The z-score by which one input's fine detail must lead all others. Repeated rows favour none.
DETAIL_LEAD = 3.5
# Fields start this many times wider than the detail, since they go on narrowing as they split.
DETAIL_WIDTH = 6.0


class Rows(NamedTuple):
    """Weighted samples."""

    xs: np.ndarray  # [row, input]
    ys: np.ndarray  # [row, output]
    weights: np.ndarray  # [row]

    def mapped(self, function: Callable[[Any, Any], Any], for_inputs: Any, for_targets: Any) -> "Rows":
        """These rows with `function(for_inputs, xs)` and `function(for_targets, ys)` as their values."""
        return Rows(function(for_inputs, self.xs), function(for_targets, self.ys), self.weights)

    def take(self, index: np.ndarray | slice) -> "Rows":
        """The rows that `index` selects."""
        return Rows(self.xs[index], self.ys[index], self.weights[index])


def distinct(rows: Rows) -> Rows:
    """Sorted, with equal rows merged and weights of mean 1: a weight of 2 is then exactly a repeated row."""
    rows = rows.take(rows.weights > 0)
    table, index = np.unique(np.hstack([rows.xs, rows.ys]), axis=0, return_inverse=True)
    weights = np.bincount(index.ravel(), rows.weights / rows.weights.max())
    return Rows(table[:, : rows.xs.shape[1]], table[:, rows.xs.shape[1] :], weights / weights.mean())


def wild(values: np.ndarray) -> np.ndarray:
    """Which of `values` [row, column] are cut off from the rest of their column by a wide gap."""
    distance = np.abs(values - np.median(values, 0))
    tail = np.sort(distance, 0)[-int(MOST_WILD * len(values)) - 1 :]
    # The rest must have a spread of their own: a rare value in an otherwise constant column is a category.
    gap = (tail[1:] > WILD_GAP * tail[:-1]) & (tail[:-1] > 0)
    return distance > np.where(gap, tail[:-1], np.inf).min(0, initial=np.inf)


def moments(values: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    """The mean and standard deviation [column] of `values` [row, column], less the wild ones."""
    weights, origin = weights[:, None] * ~wild(values), np.median(values, 0)
    values = np.where(weights > 0, values - origin, 0)
    extent = np.abs(values).max(0)
    values = values / np.where(extent > 0, extent, 1)
    mean = np.average(values, 0, weights)
    return origin + extent * mean, extent * np.sqrt(np.average(np.square(values - mean), 0, weights))


def groups(xs: np.ndarray) -> np.ndarray:
    """A label [row] that near-duplicates among the standardised `xs` [row, input] share."""
    cell = min(3.5 * len(xs) ** (-1 / xs.shape[1]), 0.25)
    return np.unique(np.floor(xs / cell), axis=0, return_inverse=True)[1].ravel()


def detail_widths(xs: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Find an input along which the errors have detail much finer than any field.

    A column that takes few values, or marks the batch that a row came from, can matter in a way that no
    gradient at the fields' own width shows. Errors of rows that are neighbours in that column then agree.

    Args:
        xs, errors: standardised inputs [row, input] and a model's errors there [row], in random order.

    Returns:
        [input] The width that fields should start with for at most one input, and 1 for the others.
    """
    errors, order = np.clip(errors / (errors.std() + 1e-30), -2, 2), np.argsort(xs, 0, "stable")
    errors, xs = (errors - errors.mean())[order], np.take_along_axis(xs, order, 0)
    lags = 2 ** np.arange(max(int(np.log2(len(xs))), 1))
    agreement = np.array([(errors[lag:] * errors[:-lag]).sum(0) for lag in lags])
    z = agreement[0] / (np.sqrt(len(xs)) * errors.var() + 1e-30)
    best, widths = z.argmax(), np.ones(len(z))
    if z[best] > DETAIL_LEAD + np.delete(z, best).max(initial=0):
        lag = lags[np.argmax(np.append(agreement[:-1, best] < agreement[0, best] / 2, True))]
        widths[best] = np.clip(DETAIL_WIDTH * np.mean(xs[lag:, best] - xs[:-lag, best]), 0.01, 1)
    return widths
