"""Running blocks on threads while the calling thread watches."""

import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any

import jax
import numpy as np

from lwr_jax._xla.memory import release_freed_memory
from lwr_jax.sweeps.engine.blocks import Block, Group
from lwr_jax.sweeps.engine.devices import core_count
from lwr_jax.sweeps.engine.programs import Program
from lwr_jax.sweeps.engine.simulated import make_block

WATCH_SECONDS = 0.1


def compile_all(programs: list[Program]) -> None:
    """Compile the `programs` side by side."""
    with ThreadPoolExecutor(core_count()) as pool:
        list(pool.map(lambda program: program.compiled, programs))
    release_freed_memory()


def run_blocks(
    blocks: list[tuple[Group, np.ndarray]],
    work: Callable[[Block], Iterator[Any]],
    watch: Callable[[], None] = lambda: None,
) -> None:
    """Exhaust `work(block)` for every block. An error or Ctrl-C stops each thread at its next yield."""
    waiting, stop = iter(blocks), threading.Event()

    def worker() -> None:
        while taken := list(itertools.islice(waiting, at_once)):
            # The precision setting belongs to the thread.
            with jax.enable_x64(taken[0][0].request.dtype == "float64"):
                for _ in itertools.zip_longest(*(work(make_block(*block)) for block in taken)):
                    if stop.is_set():
                        return

    count = max((group.threads for group, _ in blocks), default=1)
    at_once = min((group.blocks_a_thread for group, _ in blocks), default=1)
    with ThreadPoolExecutor(count) as pool:
        try:
            running = {pool.submit(worker) for _ in range(count)}
            while running:
                done, running = wait(running, WATCH_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                watch()
        finally:
            stop.set()
