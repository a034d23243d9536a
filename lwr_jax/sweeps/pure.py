"""The training loop as a pure function, for a caller's own `jit` and `vmap`."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.foreign import apply_in_callers_jit, kernel_in_callers_jit
from lwr_jax._xla.kernels import on_cpu, tracing
from lwr_jax._xla.support import cpu_options
from lwr_jax.errors import UsageError
from lwr_jax.sweeps import training
from lwr_jax.sweeps.draws import INITIAL_STREAM, TRAINING_STREAM
from lwr_jax.sweeps.engine.arrays import within
from lwr_jax.sweeps.engine.programs import ALONE
from lwr_jax.sweeps.engine.signature import Signature, signature_of
from lwr_jax.sweeps.progress import untrained
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.training import Job, Schedule


class TrainingLog(NamedTuple):
    """Each array is [episode]."""

    steps: Array
    returns: Array
    successes: Array
    metrics: dict[str, Array]  # what the task logs, by name


def train(setup: Setup, key: Array, episodes: int) -> tuple[Any, TrainingLog]:
    """The agent's state after so many episodes, and their log. `key` stands for a sweep's seed."""
    if getattr(key, "dtype", None) == jnp.uint32 and key.shape == (2,):
        key = jax.random.wrap_key_data(key)
    if not (hasattr(key, "dtype") and jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key)) or key.shape:
        raise UsageError("key must be one random key, such as jax.random.key(0); use vmap for several")
    if setup.task.simulator_factory():
        raise UsageError("train needs a task in JAX; a Gymnasium simulator runs only through lwr_jax.sweep")
    signature = signature_of(setup, jax.dtypes.canonicalize_dtype(float).name)
    setup = jax.tree.map(lambda value: jnp.asarray(value, float), setup)
    return _compiled(signature, episodes, tracing())(setup, key)


@functools.lru_cache(maxsize=64)
def _compiled(signature: Signature, episodes: int, nested: bool) -> Any:
    if not on_cpu():
        schedule = Schedule.in_lockstep(signature.setup.task.max_steps)
        return jax.jit(functools.partial(_train, signature, episodes, schedule))
    if not nested:
        return jax.jit(functools.partial(_train, signature, episodes, ALONE), compiler_options=cpu_options())
    # On a CPU, `vmap` runs the seeds one after another, each within the cache.
    schedule = ALONE._replace(compile=kernel_in_callers_jit, apply=apply_in_callers_jit)
    return jax.jit(
        jax.custom_batching.sequential_vmap(lambda *given: _train(signature, episodes, schedule, *given))
    )


def _train(
    signature: Signature, episodes: int, schedule: Schedule, setup: Setup, key: Array
) -> tuple[Any, TrainingLog]:
    task, agent = setup.task, setup.agent
    progress = untrained(task, agent, jax.random.fold_in(key, INITIAL_STREAM), signature.progress)
    job = Job(task, agent, jax.random.fold_in(key, TRAINING_STREAM), jnp.int32(episodes), jnp.int32(2**30))
    progress, log = lax.while_loop(
        lambda carry: carry[0].episode < episodes,
        lambda carry: training.advance(job, carry[0], carry[1], jnp.int32(0), schedule),
        (progress, training.empty_log(task, progress, episodes)),
    )
    return progress.learner, TrainingLog(
        log["steps"], log["returns"], log["successes"], within(log, "metrics")
    )
