"""A rule for D and c that each unit drives with its own error, in place of eq. 6 and 7.

A unit whose own error eₖ shows that more of it would have cut the blend's error e widens and moves toward
the input; otherwise it draws back. This is the natural gradient of e², normalised as in RMSProp, so it needs
no ranking, is the same in any linear coordinates, and never stops following a target that moves.

    descent = own_error.descent(share, error, own, noise)
    power, step = own_error.normalize(descent, power, share, rate)
    metric = own_error.reshape(rule, metric, pulled, distance, step)
    move = own_error.displacement(rule, offset, step)
    centers, coefficients = centers + move, own_error.recenter(coefficients, move)
"""

from typing import final

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.sums import contract
from lwr_jax.config import Config, setting

# RMSProp's ε. Units that agree with their neighbours to within the noise stay below it, and hardly move.
LEAST_POWER = 0.15
# Each change of D also adds this much of it to the diagonal, which bounds the condition number.
RIDGE = 1e-4


@final
class Rule(Config, tag="own-error-rule"):
    """How fast fields follow their units' errors."""

    metric_rate: float = setting(0.115, "change of log dᵀDd, over dᵀDd, for a step of 1", low=0)
    center_rate: float = setting(0.35, "fraction of d moved for a step of 1, over the inputs", low=0)
    max_step: float = setting(0.15, "limit on either change from one sample", low=0, high=1)


def descent(share: Array, error: Array, own_error: Array, noise: Array) -> Array:
    """−∂(½e²)/∂log w of each unit, over the noise. All arguments broadcast.

    Args:
        share: w / Σw, [unit].
        error, own_error: the blend's y − ŷ, and each unit's y − ŷₖ.
        noise: the running mean of e² near each unit.
    """
    return share * error * (error - own_error) / noise


def normalize(descent: Array, power: Array, share: Array, rate: Array | float) -> tuple[Array, Array]:
    """Scale the descent to be of order 1. All arrays are [unit].

    Args:
        descent, share: of the latest sample.
        power: the running mean of descent² per whole share of a sample. It starts at 0.
        rate: the weight of the latest sample in that mean.

    Returns:
        The new power, and the step.
    """
    power = power + rate * (jnp.square(descent) - share * power)
    return power, descent * lax.rsqrt(power + LEAST_POWER)


def reshape(rule: Rule, metric: Array, pulled: Array, distance: Array, step: Array) -> Array:
    """Widen each field along d where its step is positive, and narrow it where negative.

    Args:
        rule: the rates.
        metric: D, [input, input, unit].
        pulled, distance: D d [input, unit] and dᵀDd [unit] of the sample.
        step: from `normalize`, [unit].

    Returns:
        The new D. The change has the form of eq. 7, so it is positive definite.
    """
    change = jnp.clip(-rule.metric_rate * step * distance, -rule.max_step, rule.max_step)
    # exp(change) − 1 to second order, which is never below −½.
    gain = (change + change**2 / 2) / (distance + 1e-12)
    gain, ridge = computed_once((gain, RIDGE * jnp.abs(change)))
    diagonal = jnp.asarray(np.eye(len(metric))[..., None], metric.dtype)
    return (metric + gain[None, None] * (pulled[:, None] * pulled[None])) * (1 + ridge[None, None] * diagonal)


def displacement(rule: Rule, offset: Array, step: Array) -> Array:
    """How far each centre moves, as [input, unit], given d [input, unit] and the step [unit]."""
    return jnp.clip(rule.center_rate / len(offset) * step, -rule.max_step, rule.max_step)[None] * offset


def recenter(coefficients: Array, displacement: Array) -> Array:
    """β [..., input + 1, unit] of the same linear models about centres that moved by `displacement`.

    `displacement` is [input, unit]. If x̃ holds d times a slope scale, multiply it by that too.
    """
    rise = contract(coefficients[..., :-1, :], displacement)
    is_offset = lax.broadcasted_iota(jnp.int32, coefficients.shape, coefficients.ndim - 2) == len(
        displacement
    )
    return coefficients + jnp.where(is_offset, rise[..., None, :], 0)
