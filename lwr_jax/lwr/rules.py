"""The paper's update rules (eq. 5–7 and 10), each for one sample and all units at once."""

from typing import Protocol

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.minima import smallest
from lwr_jax._xla.sums import contract, contract_transposed


class FieldRates(Protocol):
    """The settings of eq. 6 and 7."""

    @property
    def center_rate(self) -> float: ...
    @property
    def max_error(self) -> float: ...
    @property
    def metric_rate(self) -> float: ...
    @property
    def ranked(self) -> int: ...


def delta_rule(coefficients: Array, feature: Array, step: Array) -> Array:
    """Eq. 10: β + α w e x̃, from β [..., feature, unit], x̃ [feature, unit] and α w e as `step` [..., unit]."""
    return coefficients + step[..., None, :] * jnp.broadcast_to(feature, coefficients.shape)


def absorb(root: Array, feature: Array, weight: Array, forgetting: Array | float) -> tuple[Array, Array]:
    """Eq. 5 before its division by λ: the square root of P, and the gain w P x̃ on each unit's error.

    P = S Sᵀ is kept as S (Potter's form), so rounding cannot make it indefinite.

    Args:
        root, feature: S [feature, feature, unit] and x̃ [feature, unit].
        weight, forgetting: w [unit] and λ.

    Returns:
        The new S, and the gain [feature, unit].
    """
    projected = contract_transposed(root, feature)
    direction = computed_once(contract(root, projected))
    total = forgetting + weight * contract(projected, projected)
    gain = direction * (weight / total)[None]
    return root - (gain / (1 + jnp.sqrt(forgetting / total))[None])[:, None] * projected[None], gain


def variances(root: Array) -> Array:
    """The diagonal of P from its `root` S [feature, feature, unit], as [feature, unit]."""
    return contract(root, root.swapaxes(0, 1))


def least_squares(
    root: Array, feature: Array, weight: Array, forgetting: Array | float, max_trace: float
) -> tuple[Array, Array]:
    """Eq. 5: the new square root of P, and the gain w P x̃ that multiplies each unit's error.

    Forgetting pauses for a unit whose trace of P is past `max_trace`: it would otherwise overflow along
    directions without data. The other arguments and the results are those of `absorb`.
    """
    shrunk, gain = absorb(root, feature, weight, forgetting)
    trace = contract(variances(root), jnp.ones_like(feature))
    return shrunk * jnp.where(trace < max_trace, forgetting**-0.5, 1)[None, None], gain


def most_active(squared_distance: Array, count: int) -> list[Array]:
    """Indices of the `count` units of least dᵀDd [unit], nearest first."""
    return smallest(squared_distance, count)


def adapt_fields(
    rates: FieldRates, centers: Array, metric: Array, offset: Array, squared_distance: Array, error: Array
) -> tuple[Array, Array]:
    """Eq. 6 and 7 for one sample.

    Args:
        rates: η, e_max, ρ and M.
        centers, metric: c [input, unit] and D [input, input, unit].
        offset, squared_distance: d [input, unit] and dᵀDd [unit] of the sample.
        error: each unit's absolute error, [unit].

    Returns:
        The new centres and metric.
    """
    active = most_active(squared_distance, rates.ranked)
    return (
        move_center(centers, offset, active[0], error, rates.center_rate, rates.max_error),
        reshape_fields(metric, offset, active, error, rates.metric_rate),
    )


def move_center(
    centers: Array, offset: Array, winner: Array, error: Array, rate: float, max_error: float
) -> Array:
    """Eq. 6: the most active unit moves toward the input by η min(1, |e| / e_max).

    Args:
        centers, offset: c and d, [input, unit].
        winner, error: the most active unit [], and each unit's |e| [unit].
        rate, max_error: η and e_max.

    Returns:
        The new centres.
    """
    step = rate * jnp.minimum(1, error[winner] / max_error)
    return centers + jnp.where(jnp.arange(len(error)) == winner, step, 0)[None] * offset


def reshape_fields(metric: Array, offset: Array, active: list[Array], error: Array, rate: float) -> Array:
    """Eq. 7: among the most active units, accurate ones widen toward the input and the others narrow.

    Nothing changes if the most active is the most accurate. Equal errors rank in order of activity.

    Args:
        metric, offset: D [input, input, unit] and d [input, unit].
        active: the M most active units, from `most_active`.
        error, rate: each unit's |e| [unit], and ρ.

    Returns:
        The new D.
    """
    if len(active) < 2:
        return metric
    errors = [error[unit] for unit in active]
    ranks = [
        sum((other <= own if j < i else other < own).astype(jnp.int32) for j, other in enumerate(errors))
        for i, own in enumerate(errors)
    ]
    # (1 + ρ)^R − 1 of each rank does not depend on the sample, so it leaves the caller's loop.
    factors = jnp.expm1(jnp.log1p(rate) * jnp.linspace(-1, 1, len(active), dtype=error.dtype))
    growth = jnp.zeros_like(error)
    for unit, rank in zip(active, ranks, strict=True):
        growth = jnp.where((jnp.arange(len(error)) == unit) & (ranks[0] > 0), factors[rank], growth)
    return stretch(metric, offset, growth)


def stretch(metric: Array, offset: Array, growth: Array) -> Array:
    """D + T (Dd)(Dd)ᵀ, which multiplies dᵀDd by 1 + `growth` [unit]: positive definite if that is above 0."""
    pulled = computed_once(contract(metric, offset))
    squared_distance = contract(pulled, offset)
    # At x = c the rule is 0/0 and there is no direction to change.
    apart = squared_distance > 1e-12
    step = computed_once(jnp.where(apart, growth, 0) / jnp.where(apart, squared_distance, 1))
    return metric + step[None, None] * (pulled[:, None] * pulled[None])
