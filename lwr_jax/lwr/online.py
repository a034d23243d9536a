"""Learning one sample at a time, by whichever learner the config belongs to."""

import functools
from collections.abc import Iterator
from typing import Any, Protocol, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from tqdm import tqdm

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.kernels import tracing
from lwr_jax._xla.streams import stream
from lwr_jax.compiling import fast_jit
from lwr_jax.errors import UsageError
from lwr_jax.lwr.model import Info, State

# One compiled call takes so many rows that their number times the size of P is about this. It then lasts a
# fraction of a second, which is how long Ctrl-C may have to wait.
BLOCK_WORK, LONGEST_BLOCK = 2**27, 16384
# A block's inputs stay below this many bytes, or the newer CPU emitter would break up the loop's kernel.
BLOCK_BYTES = 2**16


class Learner(Protocol):
    """The settings of a learner, such as `lwr.Config` or `lwr.Adaptive`."""

    def validated(self) -> Self:
        """A checked copy."""

    def prepare(self, state: State) -> State:
        """`state` with whatever this learner keeps for itself."""

    def learn(self, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array, Array]:
        """The state after one finite sample, the prediction made before it, and whether it was full."""


def update(
    config: Learner, state: State, x: ArrayLike, y: ArrayLike, weight: ArrayLike = 1.0
) -> tuple[State, Info]:
    """Learn from one sample.

    Args:
        config: an `lwr.Config` or an `lwr.Adaptive`.
        state: the model.
        x, y: the input [input] and its target [*output].
        weight: how much the sample counts. 0 leaves the state as it is.

    Returns:
        The new state and an `Info`.
    """
    step = _step if tracing() else _compiled_step
    return step(_validated(config), state, *checked_samples(state, x, y, weight, batch=False))


def fit(
    config: Learner,
    state: State,
    xs: ArrayLike,
    ys: ArrayLike,
    weights: ArrayLike = 1.0,
    *,
    progress: bool = False,
) -> tuple[State, Info]:
    """`update` on each row, in order.

    Outside `jit` and the like it works in blocks, so Ctrl-C stops it and no number of rows compiles anew.

    Args:
        config: an `lwr.Config` or an `lwr.Adaptive`.
        state: the model.
        xs, ys, weights: [sample, input], [sample, *output], and [sample] or one weight for all.
        progress: show a progress bar, unless the call is being traced.

    Returns:
        The new state, and an `Info` whose fields have an axis of samples.
    """
    config, samples = _validated(config), checked_samples(state, xs, ys, weights, batch=True)
    state = config.prepare(state)
    if tracing() or not len(samples[0]):
        return _scan(config, state, *samples)
    parts = []
    with tqdm(total=len(samples[0]), unit="rows", disable=not progress) as bar:
        for count, (x, y, weight) in blocks(block_rows(state), *samples):
            state, info, *_ = _compiled_rows(config, state, x, y, weight, count)
            parts.append([np.asarray(field)[:count] for field in info])
            bar.update(count)
    return state, Info(*(jax.device_put(np.concatenate(field)) for field in zip(*parts, strict=True)))


def learn_rows(
    config: Learner, state: State, xs: Array, ys: Array, weights: Array, count: Any, stop: Any = None
) -> tuple[State, Info, Array, Array]:
    """`update` on the first rows of a block. It cannot be differentiated in reverse mode.

    Args:
        config, state: the settings, and a model that they have prepared.
        xs, ys, weights: [row, input], [row, *output] and [row].
        count: [] how many rows to learn.
        stop: a function of the state and `Info.full` after a row, which is true to stop there.

    Returns:
        The new state, an `Info` for each row of the block, the rows learnt, and whether `stop` ended it.
    """

    def learn(carry: tuple[State, Info, Array, Array]) -> tuple[State, Info, Array, Array]:
        state, infos, row, _ = carry
        sample = (lax.dynamic_index_in_dim(a, row, 0, False, allow_negative_indices=False) for a in samples)
        state, info = _step(config, state, *sample)
        infos = jax.tree.map(lambda a, value: lax.dynamic_update_index_in_dim(a, value, row, 0), infos, info)
        return state, infos, row + 1, stop(state, info.full) if stop else carry[3]

    samples, flags = (xs, ys, weights), jnp.zeros(len(xs), bool)
    start = state, Info(jnp.zeros_like(ys), flags, flags, flags), jnp.int32(0), jnp.array(False)
    return lax.while_loop(lambda carry: (carry[2] < count) & ~carry[3], learn, start)


def block_rows(state: State) -> int:
    """How many rows one compiled call should take for this model."""
    by_work, by_size = BLOCK_WORK // state.covariance_root.size, BLOCK_BYTES // state.inputs.shift.nbytes
    return int(np.clip(min(by_work, by_size), 1, LONGEST_BLOCK))


def blocks(length: int, *arrays: Any) -> Iterator[tuple[int, list[Any]]]:
    """Cut `arrays` [row, ...] into blocks of `length` rows, padded with zeros, each with its true count."""
    for start in range(0, len(arrays[0]), length):
        parts = [np.asarray(array)[start : start + length] for array in arrays]
        yield len(parts[0]), [padded(part, length) for part in parts]


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """`array` [row, ...] with zeros added up to `length` rows."""
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def checked_samples(state: State, x: Any, y: Any, weight: Any, batch: bool) -> tuple[Array, Array, Array]:
    """One sample or a `batch` of them in the model's precision. Raises `UsageError` if they do not fit it."""
    precision = jax.dtypes.canonicalize_dtype(state.inputs.shift.dtype)
    # Each eager JAX operation would cost more than an update.
    xp: Any = jnp if tracing() else np
    x, y = xp.asarray(x, precision), xp.asarray(y, precision)
    weight, rows = xp.asarray(weight, jax.dtypes.canonicalize_dtype(state.mass.dtype)), x.shape[:batch]
    if not weight.ndim:
        weight = xp.broadcast_to(weight, rows)
    for name, array, shape in (
        ("inputs", x, rows + state.inputs.shift.shape),
        ("targets", y, rows + state.targets.shift.shape),
        ("weights", weight, rows),
    ):
        if array.shape != shape:
            raise UsageError(f"{name} must have shape {shape} for this model; got {array.shape}")
    return x, y, weight


def _step(config: Learner, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Info]:
    valid = jnp.isfinite(x).all() & jnp.isfinite(y).all() & jnp.isfinite(weight) & (weight >= 0)
    x, y = jnp.where(jnp.isfinite(x), x, state.inputs.shift), jnp.where(valid, y, state.targets.shift)
    state, prediction, full = config.learn(state, x, y, jnp.where(valid, weight, 0))
    return state, Info(prediction, ~valid, ~jnp.isfinite(prediction).all(), full)


_compiled_step, _compiled_rows = fast_jit(_step), fast_jit(learn_rows)


@stream
def _scan(config: Learner, state: State, *samples: Array) -> tuple[State, Info]:
    # One table, so that the loop has one read of a large array, which all else waits for.
    xs, ys, weights = samples
    table, inputs = (
        jnp.column_stack([xs, ys.reshape(len(xs), state.targets.shift.size), weights]),
        xs.shape[1],
    )

    def learn(state: State, row: Array) -> tuple[State, Info]:
        row = computed_once(row)
        return _step(
            config, state, row[:inputs], row[inputs:-1].reshape(ys.shape[1:]), row[-1].astype(weights.dtype)
        )

    return lax.scan(learn, state, table)


def _validated(config: Any) -> Learner:
    if not hasattr(config, "learn"):
        raise UsageError(f"config must be an lwr.Config or an lwr.Adaptive; got {type(config).__name__}")
    try:
        return _validated_once(config)
    except TypeError:  # Arrays and tracers cannot be hashed.
        return config.validated()


_validated_once = functools.lru_cache(256)(lambda config: config.validated())
