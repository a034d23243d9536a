"""The compiled functions that serve all settings of one structure, whatever their float values."""

import functools
import threading
import time
from typing import Any, NamedTuple

import jax
import numpy as np

from lwr_jax._xla.kernels import one_kernel
from lwr_jax.agents.baselines import Frozen
from lwr_jax.sweeps import relay, training
from lwr_jax.sweeps.draws import EVALUATION_STREAM, INITIAL_STREAM, STEPS_DRAWN, TRAINING_STREAM, stream_key
from lwr_jax.sweeps.engine.arrays import Arrays, pack, unpack
from lwr_jax.sweeps.engine.devices import Layout
from lwr_jax.sweeps.engine.signature import Signature
from lwr_jax.sweeps.progress import untrained
from lwr_jax.sweeps.settings import Setup
from lwr_jax.sweeps.training import Job, Log, Schedule

# Calls are kept this short so that progress, checkpoints and Ctrl-C are prompt, whatever a step costs.
SECONDS_A_CALL = 0.2
ALONE = Schedule(lockstep=False, steps=STEPS_DRAWN, segments=2048, plans=1, compile=one_kernel)


class Order(NamedTuple):
    """What the host asks of a block. Each array has a leading axis of lanes."""

    setup: Setup
    seed: Any  # uint32
    until: Any  # stop when this many episodes are complete
    budget: Any  # or, on a CPU, after this many segments


class Program:
    """A jitted function of a block, compiled when first needed. `example` is one lane's arguments."""

    def __init__(self, jitted: Any, example: Any, layout: Layout, dtype: str) -> None:
        self.layout, self.dtype, self.jitted = layout, dtype, jitted
        self.example = jax.tree.map(
            lambda leaf: jax.ShapeDtypeStruct((layout.width, *leaf.shape), leaf.dtype), example
        )
        self.budget, self._compiling = 4, threading.Lock()
        self._executable: Any = None

    @property
    def compiled(self) -> Any:
        """The executable. Threads that need it at once wait for one compilation."""
        with self._compiling, jax.enable_x64(self.dtype == "float64"):
            self._executable = self._executable or self.jitted.lower(*self.example).compile()
        return self._executable

    def advance(self, order: Order, progress: Arrays) -> tuple[Arrays, Log]:
        """One call of `training.advance`, whose length follows the last call's time. Results do not."""
        call, budget, began = self.compiled, self.budget, time.perf_counter()
        progress, log = call(order._replace(budget=np.full(self.layout.width, budget, np.int32)), progress)
        if not self.layout.lockstep:
            jax.block_until_ready(log)
            ratio = min(SECONDS_A_CALL / (time.perf_counter() - began), 4)
            self.budget = int(np.clip(budget * ratio, 1, ALONE.segments))
        return progress, log


class Programs:
    """Initialising, training and evaluating a block. Of the arrays named in `shared`, lanes read one copy."""

    def __init__(self, signature: Signature, layout: Layout, shared: frozenset[str] = frozenset()) -> None:
        self.schedule = schedule = (
            Schedule.in_lockstep(signature.setup.task.max_steps) if layout.lockstep else ALONE
        )

        def job_for(stream: int, order: Order) -> Job:
            agent = Frozen(trained=order.setup.agent) if stream == EVALUATION_STREAM else order.setup.agent
            return Job(order.setup.task, agent, stream_key(order.seed, stream), order.until, order.budget)

        def advance(stream: int, order: Order, packed: Arrays) -> tuple[Arrays, Log]:
            job, progress = job_for(stream, order), unpack(packed, signature.progress)
            log = training.empty_log(job.task, progress, schedule.most_episodes)
            progress, log = training.advance(job, progress, log, progress.episode, schedule)
            return pack(progress), log

        def tick(stream: int, order: Order, packed: Arrays, message: Any) -> Arrays:
            progress = pack(relay.tick(job_for(stream, order), unpack(packed, signature.progress), message))
            return {name: x for name, x in progress.items() if x is not packed[name]}

        def initialise(order: Order) -> Arrays:
            key = stream_key(order.seed, INITIAL_STREAM)
            return pack(
                untrained(order.setup.task, order.setup.agent, key, signature.progress).learner, "learner"
            )

        number = jax.ShapeDtypeStruct((), np.int32)
        order = Order(signature.setup, jax.ShapeDtypeStruct((), np.uint32), number, number)
        axes: tuple[Any, ...] = (0, {name: None if name in shared else 0 for name in signature.packed})
        self.initialise = Program(
            layout.spread(schedule.compile(initialise)), (order,), layout, signature.dtype
        )
        spread: Any = layout.spread
        function: Any = advance
        example: tuple[Any, ...] = (order, signature.packed)
        if signature.simulated:
            brief = not training.makes_plans(signature.setup.agent)
            spread = functools.partial(layout.spread_in_place, brief=brief)
            message = jax.ShapeDtypeStruct(
                (len(signature.setup.task.spaces.observations.low) + 5,), signature.dtype
            )
            function, example, axes = tick, (*example, message), (*axes, 0)
        self.train, self.evaluate = (
            Program(spread(functools.partial(function, stream), axes), example, layout, signature.dtype)
            for stream in (TRAINING_STREAM, EVALUATION_STREAM)
        )


programs_for = functools.lru_cache(maxsize=64)(Programs)
