"""Run the kernels on NumPy rows in blocks of fixed length, so that no number of rows compiles anew."""

from collections.abc import Callable, Iterator

import numpy as np
from jax import Array

from lwr_jax.errors import UsageError
from lwr_jax.lwr import online
from lwr_jax.lwr.state import State

ROWS = 128


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """With rows of zeros added. As weights, those make the added rows count for nothing."""
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def learn(config: online.Learner, state: State, *samples: np.ndarray) -> tuple[State, bool]:
    """One pass over inputs, targets and weights, and whether the model was full. Raises if it diverges."""
    full = False
    for count, (xs, ys, weights) in _blocks(*samples):
        state, info = online.fit(config, state, xs, ys, weights)
        full |= bool(np.asarray(info.full).any())
        if np.asarray(info.diverged)[:count].any():
            raise UsageError("the model diverged: lower the rates in its settings, or remove extreme values")
    return state, full


def query(function: Callable[[State, np.ndarray], Array], state: State, xs: np.ndarray) -> np.ndarray:
    return np.concatenate(
        [np.asarray(function(state, x))[:count] for count, (x,) in _blocks(xs)], dtype=float
    )


def _blocks(*arrays: np.ndarray) -> Iterator[tuple[int, list[np.ndarray]]]:
    for start in range(0, len(arrays[0]), ROWS):
        yield (
            min(ROWS, len(arrays[0]) - start),
            [padded(array[start : start + ROWS], ROWS) for array in arrays],
        )
