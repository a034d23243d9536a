"""How seeds are spread over cores, devices and machines."""

import math
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil
from jax import lax
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lwr_jax._xla.kernels import CPU_OPTIONS, on_cpu, one_kernel
from lwr_jax.errors import UsageError

# A core's block is only a way to spread the cost of a call, so it is small enough to copy unnoticed.
CORE_LANES, CORE_BYTES, CORE_STRETCHES = 16, 2**22, 2048
# An accelerator holds the block's state twice, and temporaries that reach 21 times it for the planners.
LOCKSTEP_LANES, LOCKSTEP_COPIES, LOCKSTEP_STRETCHES = 2**18, 40, 16


class Layout(NamedTuple):
    """The shape of a block: `lanes` seeds on each of `devices`."""

    devices: tuple[Any, ...]
    lanes: int
    lockstep: bool  # the lanes are vmapped; otherwise each runs on its own, one after another
    stretches: int  # the most that one call advances a seed by

    @property
    def width(self) -> int:
        return len(self.devices) * self.lanes

    @property
    def sharding(self) -> NamedSharding:
        return NamedSharding(Mesh(np.array(self.devices), ("seeds",)), PartitionSpec("seeds"))

    def spread(self, function: Callable[..., Any]) -> Any:
        """`function` of one seed, jitted for a block."""
        options = CPU_OPTIONS if self.devices[0].platform == "cpu" and not self.lockstep else None
        in_turn = one_kernel(lambda *block: lax.map(lambda lane: function(*lane), block))
        spec = self.sharding.spec
        sharded = jax.shard_map(
            jax.vmap(function) if self.lockstep else in_turn,
            mesh=self.sharding.mesh,
            in_specs=spec,
            out_specs=spec,
            check_vma=False,
        )
        return jax.jit(sharded, in_shardings=self.sharding, compiler_options=options)


def choose_layout(jobs: int, bytes_each: int) -> Layout:
    devices = tuple(jax.local_devices())
    if on_cpu():
        return Layout(devices, int(np.clip(CORE_BYTES // bytes_each, 1, CORE_LANES)), False, CORE_STRETCHES)
    memory = devices[0].memory_stats()["bytes_limit"]
    return lockstep_layout(devices, jobs, memory // (LOCKSTEP_COPIES * bytes_each))


def lockstep_layout(devices: tuple[Any, ...], jobs: int, most_lanes: int) -> Layout:
    """Equal blocks, as wide as `most_lanes` allows, so that the last is not mostly padding."""
    if most_lanes < 1:
        raise UsageError(f"one seed's state does not fit the memory of {devices[0].device_kind}")
    share = math.ceil(jobs / (len(devices) * jax.process_count()))
    blocks = math.ceil(share / min(most_lanes, LOCKSTEP_LANES))
    return Layout(devices, math.ceil(share / blocks), True, LOCKSTEP_STRETCHES)


def core_count() -> int:
    """The cores that this process may run on. Only Linux can restrict them."""
    return len(os.sched_getaffinity(0)) if psutil.LINUX else os.cpu_count() or 1


def worker_count() -> int:
    """Blocks to run at once. XLA does not spread a loop over cores, so each core gets a thread."""
    return max(core_count() // jax.local_device_count(), 1) if on_cpu() else 1


def gather(value: int) -> np.ndarray:
    """Each process's `value`. Also a barrier."""
    if jax.process_count() == 1:
        return np.array([value])
    return np.asarray(multihost_utils.process_allgather(np.int32(value)))
