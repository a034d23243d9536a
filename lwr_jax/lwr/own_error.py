"""A rule for D and c that each unit drives with its own error, in place of eq. 6 and 7.

A unit whose own error eₖ shows that more of it would have cut the blend's error e widens and moves toward
the input; otherwise it draws back. This is the natural gradient of e², so it needs no ranking, is the same in
any linear coordinates, and never stops following a target that moves.

    push = own_error.pressure(share, error, own, noise)
    power = own_error.track_power(power, push, share, rate)
    drive = own_error.drive(push, power)
    metric = own_error.reshape(rule, metric, offset, drive)
    move = own_error.displacement(rule, offset, drive)
    centers, coefficients = centers + move, own_error.recenter(coefficients, move)
"""

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax.config import Config, setting
from lwr_jax.lwr import rules, units

# Units that agree with their neighbours to within the noise have little power, and hardly move.
QUIET_POWER = 0.15
# Each change of D also adds this much of it to the diagonal, which bounds the condition number.
RIDGE = 1e-4


class Rule(Config, tag="own-error-rule"):
    """How fast fields follow their units' errors."""

    metric_rate: float = setting(0.06, "change of log dᵀDd, over dᵀDd, at a drive of 1", low=0)
    center_rate: float = setting(0.27, "fraction of d moved at a drive of 1, over the inputs", low=0)
    max_step: float = setting(0.08, "limit on either change from one sample", low=0, high=1)


def pressure(share: Array, error: Array, own_error: Array, noise: Array) -> Array:
    """The fall of ½e² with log w, in units of `noise`, the running mean of e² near each unit.

    `error` is the blend's, y − ŷ, and `own_error` [..., unit] is y − ŷₖ. All arguments broadcast.
    """
    return share * error * (error - own_error) / noise


def track_power(power: Array, pressure: Array, share: Array, rate: Array | float) -> Array:
    """Each unit's running mean of pressure² for each whole share of a sample. It starts at 0."""
    return power + rate * (jnp.square(pressure) - share * power)


def drive(pressure: Array, power: Array) -> Array:
    """The pressure, scaled to be of order 1."""
    return pressure * lax.rsqrt(power + QUIET_POWER)


def reshape(rule: Rule, metric: Array, offset: Array, drive: Array) -> Array:
    """Widen each field along d where `drive` [unit] is positive, and narrow it where negative."""
    change = -rule.metric_rate * drive * units.squared_distances(metric, offset)
    change = jnp.clip(change, -rule.max_step, rule.max_step)
    # exp(change) − 1 to second order, which is never below −½.
    stretched = rules.stretch(metric, offset, change + change**2 / 2)
    return stretched * (1 + RIDGE * jnp.abs(change) * jnp.eye(len(metric), dtype=metric.dtype)[..., None])


def displacement(rule: Rule, offset: Array, drive: Array) -> Array:
    """How far each centre moves, as [input, unit]."""
    return jnp.clip(rule.center_rate / len(offset) * drive, -rule.max_step, rule.max_step) * offset


def recenter(coefficients: Array, displacement: Array) -> Array:
    """β [..., input + 1, unit] of the same linear models about centres that moved by `displacement`.

    If x̃ holds d times a slope scale, multiply `displacement` by it too.
    """
    rise = units.contract(coefficients[..., :-1, :], displacement)
    is_offset = jnp.arange(coefficients.shape[-2])[:, None] == len(displacement)
    return coefficients + jnp.where(is_offset, rise[..., None, :], 0)
