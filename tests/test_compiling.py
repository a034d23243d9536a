import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax

from lwr_jax._xla.kernels import fits_one_kernel
from lwr_jax.compiling import fast_jit
from lwr_jax.loops import bounded_while, when, with_row


def count_up(start, stop):
    total = bounded_while(lambda n: n < stop, lambda i, n: n + i, start, 6)
    return when(total % 2 == 0, lambda n: n * stop, total)


batched_count_up = jax.jit(jax.vmap(count_up))


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 20)), min_size=3, max_size=3))
def test_loops_mean_the_same_alone_and_batched(pairs):
    expected = []
    for total, stop in pairs:
        for i in range(6):
            total += i * (total < stop)
        expected.append(total * stop if total % 2 == 0 else total)
    assert [jax.jit(count_up)(*pair) for pair in pairs] == expected
    assert batched_count_up(*np.array(pairs).T).tolist() == expected


def test_with_row_means_the_same_alone_and_batched():
    array, indices, rows = jnp.arange(24.0).reshape(4, 3, 2), jnp.array([3, 0]), -jnp.ones((2, 3, 2))
    for index, row, batched in zip(
        indices, rows, jax.vmap(with_row, (None, 0, 0))(array, indices, rows), strict=True
    ):
        np.testing.assert_array_equal(batched, array.at[index].set(row))
        np.testing.assert_array_equal(with_row(array, index, row), batched)


def test_an_argument_that_the_optimiser_drops_does_not_abort_the_process():
    def loop(x, dropped, empty, key):
        return lax.fori_loop(0, 10, lambda _, x: x + 1 + dropped * 0 + empty.sum(), x)

    assert fast_jit(loop)(jnp.zeros(3), jnp.int32(2), jnp.ones(0), jax.random.key(0)).tolist() == [10] * 3


@pytest.mark.parametrize(
    ("step", "fits"),
    [
        (lambda i, x: x.at[i].add(x.sum()), True),
        (jax.checkpoint(lambda i, x: x * x.sum()), True),
        (lambda i, x: jnp.sort(-x), False),
        (lambda i, x: x.at[jnp.array([0, 2]) + i].add(1), False),
        (lambda i, x: jnp.linalg.solve(jnp.diag(x + 1), x), False),
    ],
)
def test_any_loop_gives_what_jit_gives(step, fits):
    def loop(x):
        return lax.fori_loop(0, 3, step, x)

    x = jnp.arange(5.0)
    assert fits_one_kernel(jax.make_jaxpr(loop)(x).jaxpr) == fits
    np.testing.assert_allclose(fast_jit(loop)(x), jax.jit(loop)(x), rtol=1e-6)
    np.testing.assert_allclose(jax.vmap(fast_jit(loop))(x[None])[0], jax.jit(loop)(x), rtol=1e-6)
