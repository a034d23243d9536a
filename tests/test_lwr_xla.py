"""The compiler workarounds that the regression kernels use, each against its plain equivalent."""

import mmap
import os
import platform
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lwr_jax._xla.branches import skip_unless
from lwr_jax._xla.dispatch import jit_for_latency
from lwr_jax._xla.memory import release_freed_memory
from lwr_jax._xla.packing import Layout
from lwr_jax._xla.sums import add_outer, contract, contract_transposed
from lwr_jax._xla.support import FUSION_EMITTERS
from tests.helpers import cpu_only


@pytest.mark.parametrize(("size", "count"), [(3, 1), (3, 64), (22, 32), (40, 8)])
def test_products_along_either_axis(size, count):
    rng = np.random.default_rng(0)
    matrices, left, right = rng.normal(size=(size, size, count)), *rng.normal(size=(2, size, count))
    for function, subscripts in ((contract, "iju,ju->iu"), (contract_transposed, "iju,iu->ju")):
        np.testing.assert_allclose(
            jax.jit(function)(matrices, left), np.einsum(subscripts, matrices, left), atol=1e-4
        )
    np.testing.assert_allclose(
        jax.jit(add_outer)(matrices, left, right), matrices + left[:, None] * right, atol=1e-5
    )


def test_skipped_work_gives_what_doing_it_would():
    def step(amount, total):
        return skip_unless(amount != 0, lambda total: total + amount, total)

    amounts, totals = jnp.array([0.0, 2.0]), jnp.ones((2, 3))
    np.testing.assert_array_equal(jax.vmap(step)(amounts, totals), totals + amounts[:, None])
    np.testing.assert_array_equal(
        [step(*pair) for pair in zip(amounts, totals, strict=True)], totals + amounts[:, None]
    )


def test_packing_keeps_every_bit():
    tree = {
        "single": np.float32([[1 / 3, -np.inf]]),
        "double": np.float64(1 / 3),
        "whole": (np.uint32(2**32 - 1), np.int32([-7]), np.array([True, False])),
        "large": np.ones(5000, np.float32),
    }
    with jax.enable_x64(True):
        layout = Layout.of(tree)
        packed = jax.jit(layout.pack)(tree)
        result = jax.device_get(jax.jit(layout.unpack)(packed))
    assert len(packed) == 2
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), result, tree)


def test_a_call_for_low_latency_is_the_plain_call():
    def function(request, total):
        return total + request.sum(), 2 * request

    arguments = np.float32([1, 2]), np.float32(3)
    jax.tree.map(np.testing.assert_array_equal, jit_for_latency(function)(*arguments), function(*arguments))


@cpu_only
@pytest.mark.skipif(not FUSION_EMITTERS, reason="only the newer emitter breaks up a kernel")
def test_a_long_stream_of_many_inputs_stays_one_kernel():
    """XLA reports a broken kernel in its log alone."""
    program = """
import jax, numpy as np
from lwr_jax import lwr
config, xs = lwr.Adaptive(), np.zeros((20_000, 21))
lwr.fit(config, lwr.empty(config, 21), xs[:9], xs[:9, 0])
jax.jit(lwr.fit).lower(config, lwr.empty(config, 4), xs[:, :4], xs[:, 0]).compile()
"""
    logging = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "thunk_emitter=5"}
    environment = os.environ | logging | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    log = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, check=True
    ).stderr
    assert b"thunk_emitter" in log and b"independent kernels concurrently" not in log


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators give memory back themselves")
def test_freed_memory_goes_back_to_the_system():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    pieces = [b"x" * size for size in [50_000] * 4000]
    pieces, before = pieces[::100], resident()
    release_freed_memory()
    assert resident() < before - 1e8
