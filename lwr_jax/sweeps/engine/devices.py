"""How seeds are spread over cores, devices and machines."""

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lwr_jax._xla.kernels import on_cpu
from lwr_jax._xla.support import brief_call_options, cpu_options
from lwr_jax.errors import UsageError
from lwr_jax.sweeps.engine.memory import available_memory

# A core's block is only a way to spread the cost of a call, so it is small enough to copy unnoticed.
CORE_LANES, CORE_BYTES = 16, 2**22
# An accelerator holds the block's state twice, and temporaries that reach 21 times it for the planners.
LOCKSTEP_LANES, LOCKSTEP_COPIES = 2**18, 40
SIMULATOR_LANES, SIMULATOR_BYTES = 128, 2**24


class Layout(NamedTuple):
    """The shape of a block: `lanes` seeds on each of `devices`."""

    devices: tuple[Any, ...]
    lanes: int
    lockstep: bool  # the lanes are vmapped; otherwise each runs on its own, one after another

    @property
    def width(self) -> int:
        """Lanes on all devices together."""
        return len(self.devices) * self.lanes

    @property
    def sharding(self) -> NamedSharding:
        """Of an array with a row for each lane."""
        return NamedSharding(Mesh(np.array(self.devices), ("seeds",)), PartitionSpec("seeds"))

    def spread(self, function: Callable[..., Any], axes: Any = 0) -> Any:
        """`function` of one seed, jitted for a block.

        `axes` is as for `vmap`. Every argument has a row for each lane, and where its axis is None a batch
        reads only the first.
        """

        def in_lockstep(*block: Any) -> Any:
            def read(axis: int | None, part: Any) -> Any:
                return part if axis == 0 else jax.tree.map(lambda leaf: leaf[0], part)

            return jax.vmap(function, axes)(
                *jax.tree.map(read, axes, block, is_leaf=lambda axis: axis is None)
            )

        def in_turn(*block: Any) -> Any:
            return lax.map(lambda lane: function(*lane), block)

        spec = self.sharding.spec
        sharded = jax.shard_map(
            in_lockstep if self.lockstep else in_turn,
            mesh=self.sharding.mesh,
            in_specs=spec,
            out_specs=spec,
            check_vma=False,
        )
        options = None if self.lockstep else cpu_options()
        return jax.jit(sharded, in_shardings=self.sharding, compiler_options=options)

    def spread_in_place(self, function: Callable[..., Any], axes: Any = 0, *, brief: bool) -> Any:
        """`spread` for `function(settings, arrays, message)`, which returns those `arrays` that it changes.

        The result has all of `arrays`, and takes over their memory. A CPU runs a `brief` function on one
        thread. It must have no matrix products, which XLA would then unroll, in many gigabytes of memory.
        """
        batch = self.spread(function, axes)
        options = (brief_call_options() if brief else cpu_options()) if on_cpu() else None
        return jax.jit(lambda *block: block[1] | batch(*block), donate_argnums=1, compiler_options=options)


def choose_layout(jobs: int, bytes_each: int) -> Layout:
    """The blocks for `jobs` seeds whose states take `bytes_each`, on this process's devices."""
    devices = tuple(jax.local_devices())
    if on_cpu():
        return Layout(devices, int(np.clip(CORE_BYTES // bytes_each, 1, CORE_LANES)), lockstep=False)
    # A device that reports no memory of its own uses the host's.
    memory = (devices[0].memory_stats() or {}).get("bytes_limit") or available_memory()
    return lockstep_layout(devices, jobs, memory // (LOCKSTEP_COPIES * bytes_each))


def simulator_layout(jobs: int, bytes_each: int, workers: int) -> Layout:
    """Blocks for a task in Python. Each step is a call, so even a CPU runs them in lockstep."""
    share = math.ceil(jobs / (workers * jax.process_count()))
    lanes = int(np.clip(min(SIMULATOR_BYTES // bytes_each, share), 1, SIMULATOR_LANES))
    return Layout(tuple(jax.local_devices()[:1]), lanes, lockstep=True)


def lockstep_layout(devices: tuple[Any, ...], jobs: int, most_lanes: int) -> Layout:
    """Equal blocks, as wide as `most_lanes` allows, so that the last is not mostly padding."""
    if most_lanes < 1:
        raise UsageError(f"one seed's state does not fit the memory of {devices[0].device_kind}")
    share = math.ceil(jobs / (len(devices) * jax.process_count()))
    blocks = math.ceil(share / min(most_lanes, LOCKSTEP_LANES))
    return Layout(devices, math.ceil(share / blocks), lockstep=True)


def core_count() -> int:
    """The cores that this process may run on. Only Linux can restrict them."""
    return len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1


def worker_count() -> int:
    """Blocks to run at once. XLA does not spread a loop over cores, so each core gets a thread."""
    return max(core_count() // jax.local_device_count(), 1) if on_cpu() else 1
