"""Weighted statistics and small linear algebra, for arrays with their samples on the last axis."""

import jax.numpy as jnp
from jax import Array, lax

RESOLUTION = 1e-5  # the least relative difference that a long float32 sum resolves


def product(subscripts: str, a: Array, b: Array) -> Array:
    """`jnp.einsum` at full precision: by default a GPU rounds the factors to TF32."""
    return jnp.einsum(subscripts, a, b, precision=lax.Precision.HIGHEST)


def mean(x: Array, weight: Array) -> Array:
    """The mean [row] of `x` [row, sample], weighted by `weight` [sample]; 0 if there is no weight."""
    return product("rs,s->r", x, weight) / (weight.sum() + 1e-30)


def moments(x: Array, weight: Array) -> tuple[Array, Array]:
    """The `mean` and the standard deviation [row]. A constant row is given one that is safe to divide by."""
    middle = mean(x, weight)
    deviation = jnp.sqrt(mean((x - middle[:, None]) ** 2, weight))
    varies = deviation > RESOLUTION * jnp.abs(middle) + 1e-15
    return middle, jnp.where(varies, deviation, jnp.where(middle == 0, 1, jnp.abs(middle)))


def extent(x: Array, weight: Array) -> tuple[Array, Array]:
    """The least and the greatest [row] of `x` [row, sample] where `weight` [sample] is not 0."""
    given = jnp.where((weight > 0)[None], x, x[:, weight.argmax(), None])
    return given.min(1), given.max(1)


def robust_deviation(residuals: Array, weight: Array) -> Array:
    """The standard deviation [row] of Gaussian `residuals` [row, sample], little moved by outliers."""
    size = jnp.abs(residuals)

    def tighten(_: Array, deviation: Array) -> Array:
        # For a standard normal ε, the mean of min(|ε|, 2) is 1 / 1.28.
        return 1.28 * mean(jnp.minimum(size, 2 * deviation[:, None]), weight)

    return lax.fori_loop(0, 6, tighten, mean(size, weight))


def draw_evenly(weight: Array, count: int) -> Array:
    """Indices [count] of samples in proportion to `weight` [sample], at even steps through its sum."""
    total = jnp.cumsum(weight)
    marks = (jnp.arange(count, dtype=weight.dtype) + 0.5) / count * total[-1]
    return jnp.minimum(jnp.searchsorted(total, marks), len(weight) - 1)


def inverse(matrices: Array) -> Array:
    """Invert positive definite [batch, n, n, unit] by Gauss–Jordan. Batched LAPACK can deadlock on a CPU."""
    index = jnp.arange(matrices.shape[1])

    def eliminate(k: Array, a: Array) -> Array:
        row, column = (lax.dynamic_index_in_dim(a, k, axis) for axis in (1, 2))
        in_row, in_column = (index == k)[None, :, None, None], (index == k)[None, None, :, None]
        row = jnp.where(in_column, 1, row) / lax.dynamic_index_in_dim(row, k, 2)
        return jnp.where(in_row, row, jnp.where(in_column, 0, a) - column * row)

    return lax.fori_loop(0, len(index), eliminate, matrices)


def inverse_of_one(matrix: Array) -> Array:
    """`inverse` of one `matrix` [n, n]."""
    return inverse(matrix[None, ..., None])[0, ..., 0]
