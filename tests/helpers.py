import jax
import numpy as np
import pytest

# Rounding on an accelerator depends on the batch's width, so only a CPU gives equal bits across commands.
cpu_only = pytest.mark.skipif(jax.default_backend() != "cpu", reason="bits depend on the batch's width")


def assert_same_run(a, b):
    """Bit for bit: every episode, every evaluation and the agents of the first and last jobs."""
    for x, y in zip(
        (a.steps, a.returns, a.successes, a.diverged, *a.evaluation),
        (b.steps, b.returns, b.successes, b.diverged, *b.evaluation),
        strict=True,
    ):
        np.testing.assert_array_equal(x, y, strict=True)
    for index in (0, -1):
        jax.tree.map(np.testing.assert_array_equal, a.state(index, index), b.state(index, index))


def finish(process, code=0):
    out, err = process.communicate(timeout=240)
    assert process.returncode == code, err
    return out, err


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}
