"""The LWR paper's regression task over many seeds."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax import lwr
from lwr_jax._xla.kernels import one_kernel
from lwr_jax.lwr import cross
from lwr_jax.sweeps.draws import INITIAL_STREAM, TRAINING_STREAM, stream_key
from lwr_jax.sweeps.engine.arrays import size_in_bytes
from lwr_jax.sweeps.engine.devices import Layout, choose_layout, worker_count

SAMPLES_BETWEEN_TESTS = 250
BOUNDS = np.array([cross.LOW, cross.HIGH])


class Trials(NamedTuple):
    """Each field has a leading seed axis."""

    errors: Any  # [test] nMSE on a 41 × 41 grid, after each SAMPLES_BETWEEN_TESTS samples
    first_centers: Any  # [input, unit]
    centers: Any  # [input, unit]
    metric: Any  # [input, input, unit]


def _trial(tests: int, config: lwr.Config, shift: Array, seed: Array) -> Trials:
    first = lwr.init(stream_key(seed, INITIAL_STREAM), config, *BOUNDS)
    queries = cross.grid()
    truth = cross.cross(queries, shift)

    def learn_then_test(state: lwr.State, batch: Array) -> tuple[lwr.State, Array]:
        key = jax.random.fold_in(stream_key(seed, TRAINING_STREAM), batch)
        samples = cross.samples(key, SAMPLES_BETWEEN_TESTS, shift)
        state, _ = lax.scan(lambda state, sample: lwr.update(config, state, *sample), state, samples)
        return state, cross.normalized_error(lax.map(functools.partial(lwr.predict, state), queries), truth)

    last, errors = lax.scan(learn_then_test, first, jnp.arange(tests))
    return Trials(errors, first.centers, last.centers, last.metric)


@functools.cache
def _program(layout: Layout, tests: int) -> Any:
    trial = functools.partial(_trial, tests)
    return layout.spread(trial if layout.lockstep else one_kernel(trial))


def run_trials(config: lwr.Config, seeds: np.ndarray, samples: int, shift: tuple[float, float]) -> Trials:
    """One pass over `samples` noisy points for each seed. A seed sees the same points under any config."""
    state = jax.eval_shape(lambda: lwr.init(stream_key(0, 0), config, *BOUNDS))
    layout = choose_layout(len(seeds), size_in_bytes([*jax.tree.leaves(state), cross.grid()]))
    settings = jax.tree.map(lambda value: np.stack([value] * layout.width), (config, np.array(shift)))
    blocks = np.resize(seeds, (-(-len(seeds) // layout.width), layout.width)).astype(np.uint32)
    program = _program(layout, samples // SAMPLES_BETWEEN_TESTS).lower(*settings, blocks[0]).compile()
    with ThreadPoolExecutor(worker_count()) as pool:
        parts = list(pool.map(lambda block: jax.device_get(program(*settings, block)), blocks))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(seeds)], *parts)
