"""Kernels inside whatever a caller builds round them. A fault here aborts the process, not just the test."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from lwr_jax import lwr
from lwr_jax.compiling import fast_jit
from lwr_jax.lwr import cross

CONFIG = lwr.Config(units=9, adapt=False)
XS, YS = (np.asarray(array) for array in cross.samples(jax.random.key(0), 30))


def score(scale):
    """All but the targets is constant, and most of what `fit` returns is unused."""
    state = lwr.init(jax.random.key(0), CONFIG, cross.LOW, cross.HIGH)
    return lwr.predict(lwr.fit(CONFIG, state, XS, scale * YS)[0], XS).sum()


CALLERS = {
    "no arguments": lambda _: jax.jit(lambda: jax.vmap(score)(jnp.array([1.0, 2.0])))(),
    "vmap": jax.jit(jax.vmap(score)),
    "twice": jax.jit(lambda s: jnp.stack([score(s[0]), score(s[1])])),
    "scan": jax.jit(lambda s: lax.map(score, s)),
    "cond": jax.jit(lambda s: lax.map(lambda one: lax.cond(one > 0, score, jnp.abs, one), s)),
    "grad": jax.jit(lambda s: s * jax.vmap(jax.grad(score))(s)),
    "fast_jit": fast_jit(jax.vmap(score)),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_callers_transform_changes_no_result(caller):
    # With fixed fields the prediction is linear in the targets.
    np.testing.assert_allclose(
        CALLERS[caller](jnp.array([1.0, 2.0])), score(1.0) * np.array([1, 2]), rtol=1e-4
    )
