"""The compiled functions that serve all settings of one structure, whatever their float values."""

import functools
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lwr_jax.sweeps import training
from lwr_jax.sweeps.engine.arrays import Arrays, pack, size_in_bytes, unpack
from lwr_jax.sweeps.engine.devices import Layout
from lwr_jax.sweeps.training import Episode, Frozen, Job

# Calls are kept this short so that progress, checkpoints and Ctrl-C are prompt, whatever a step costs.
SECONDS_A_CALL = 0.2


class Shapes:
    """One seed's arrays, found without computing anything. Tracing raises the agent's `UsageError`s."""

    def __init__(self, structure: Any, dtype: str) -> None:
        setup = structure.unflatten([jax.ShapeDtypeStruct((), dtype)] * structure.num_leaves)
        seed, number = jax.ShapeDtypeStruct((), np.uint32), jax.ShapeDtypeStruct((), np.int32)
        self.dtype = dtype
        self.job = Job(setup.task, setup.agent, seed, number, number, number)
        with jax.enable_x64(dtype == "float64"):
            self.progress = jax.eval_shape(
                lambda job: training.prepare(job, training.untrained(job), jnp.int32(0)), self.job
            )
            self.packed: Arrays = jax.eval_shape(pack, self.progress)
        self.bytes = size_in_bytes(self.packed.values())


class Program:
    """A function of one seed, compiled for a block when first needed."""

    def __init__(self, function: Callable[..., Any], example: Any, layout: Layout, dtype: str) -> None:
        self.layout, self.dtype, self.jitted = layout, dtype, layout.spread(function)
        self.example = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((layout.width, *leaf.shape), leaf.dtype), example
        )
        self.budget = layout.stretches if layout.lockstep else 4

    @functools.cached_property
    def compiled(self) -> Any:
        with jax.enable_x64(self.dtype == "float64"):
            return self.jitted.lower(*self.example).compile()

    def advance(self, job: Job, progress: Arrays) -> tuple[Arrays, Episode]:
        """One call of `training.advance`, whose length follows the last call's time. Results do not."""
        budget, began = self.budget, time.perf_counter()
        progress, log = self.compiled(
            job._replace(budget=np.full(self.layout.width, budget, np.int32)), progress
        )
        if not self.layout.lockstep:
            jax.block_until_ready(log)
            ratio = min(SECONDS_A_CALL / (time.perf_counter() - began), 4)
            self.budget = int(np.clip(budget * ratio, 1, self.layout.stretches))
        return progress, log


class Programs:
    def __init__(self, shapes: Shapes, layout: Layout) -> None:
        def train(job: Job, packed: Arrays) -> tuple[Arrays, Episode]:
            progress, log = training.advance(job, unpack(packed, shapes.progress), layout.stretches)
            return pack(progress), log

        def evaluate(job: Job, packed: Arrays) -> tuple[Arrays, Episode]:
            return train(job._replace(agent=Frozen(trained=job.agent)), packed)

        def initialise(job: Job) -> Arrays:
            return pack(training.untrained(job), "learner")

        self.shapes, self.layout = shapes, layout
        self.initialise = Program(initialise, (shapes.job,), layout, shapes.dtype)
        self.train = Program(train, (shapes.job, shapes.packed), layout, shapes.dtype)
        self.evaluate = Program(evaluate, (shapes.job, shapes.packed), layout, shapes.dtype)


shapes_for = functools.lru_cache(maxsize=256)(Shapes)
programs_for = functools.lru_cache(maxsize=64)(Programs)
