"""What one sample, new or rehearsed, teaches the units near it.

Here a model always has an axis of outputs.
"""

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array, lax

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.minima import least
from lwr_jax._xla.sums import add_outer, contract
from lwr_jax.lwr import growth, own_error, rules, units
from lwr_jax.lwr.adaptive import change
from lwr_jax.lwr.adaptive.state import relative_spread, with_statistics
from lwr_jax.lwr.model import State
from lwr_jax.lwr.response import Response, track_noise

if TYPE_CHECKING:
    from lwr_jax.lwr.adaptive.learner import Adaptive

# Errors this small, as a fraction of the targets' squared spread, count as none.
LEAST_NOISE = 1e-7
# Errors this small are not worth more units.
CLOSE_ENOUGH = 1e-4
# Errors are clipped at this many standard deviations. Less resists wild targets, but slows real changes.
CLIP = 2.9
# Fields adapt at half speed once their unit's mass is this many samples per coefficient.
SETTLING_MASS = 15.0
# A sample teaches nothing if it is this many times beyond the reach of the nearest field.
OUTLYING = 2.8


def plain_error(state: State, at: Response, y: Array) -> Array:
    """[output] y − ŷ for `y` in the caller's units, limited only so that its square is finite."""
    return jnp.clip(state.targets.standardize(y, at.blend.dtype) - at.blend, -1e15, 1e15)


def clipped_error(state: State, at: Response, y: Array) -> tuple[Array, Array]:
    """y − ŷ within `CLIP` deviations, and its square over the variance expected. All are [output].

    `y` is in the caller's units.
    """
    floor = LEAST_NOISE * relative_spread(state)[len(at.offset) :] ** 2
    expected = (units.blend(state.learner.per_unit.new_noise, at.share) + floor) * (1 + at.leverage)
    limit = CLIP * jnp.sqrt(jnp.maximum(expected, units.blend(state.noise, at.share)))
    error = jnp.clip(plain_error(state, at, y), -limit, limit)
    return error, error**2 / expected


def taught(config: "Adaptive", at: Response, weight: Array) -> Response:
    """`at` without the units that the sample cannot teach, so that a wild input overflows nothing."""
    rule, inputs = config.growing, len(at.offset)
    teaches = (weight > 0) & (least(at.distance) < OUTLYING * rule.reach(inputs))
    near = teaches & (at.distance < rule.horizon(inputs))
    offset, pulled, projected = (jnp.where(near[None], a, 0) for a in (at.offset, at.pulled, at.projected))
    return at._replace(offset=offset, pulled=pulled, projected=projected, share=jnp.where(near, at.share, 0))


def teach(config: "Adaptive", state: State, at: Response, error: Array, weight: Array) -> State:
    """Update the linear models, the fields and the evidence for growth.

    Args:
        config, state: the settings and the model.
        at: the response to the sample, from `taught`.
        error: from `clipped_error`, [output].
        weight: [] of the sample. 0 changes nothing.

    Returns:
        The new model.
    """
    features, statistics = len(at.feature), state.learner.per_unit
    forgetting = 1 / config.memory + change.forgetting(statistics.bias)
    target_variance = relative_spread(state)[features - 1 :, None] ** 2
    credit, error, gap = weight * at.share, error[:, None], at.local - at.blend[:, None]
    kept = 1 / (1 + credit * forgetting / features)
    state = track_noise(state, at, error[:, 0], credit, kept)
    noise = state.noise + LEAST_NOISE * target_variance

    # Least squares mostly on the blend's error, so that units make up for each other.
    emphasis = credit * jnp.sqrt(jnp.sqrt(at.share))
    root, gain = _least_squares(state.covariance_root, at.projected, emphasis, forgetting)
    coefficients = rules.delta_rule(state.coefficients, gain, error - config.independence * gap)

    rate = 1 / (state.mass + 1)
    descent = own_error.descent(credit[None], error, error - gap, noise).sum(0) / len(error) ** 0.5
    power, step = own_error.normalize(descent, statistics.power, credit, rate / 2)
    step /= 1 + state.mass / (SETTLING_MASS * features)
    attraction = (config.attraction * credit * rate)[None] * at.offset
    move = own_error.displacement(config.fields, at.offset, step) + attraction

    # Each unit looks for structure in the output that it fits worst.
    misfit = noise / target_variance
    residual = jnp.where(misfit == misfit.max(0, keepdims=True), error * lax.rsqrt(noise), 0).sum(0)
    share, disagreement = at.share * jnp.minimum(weight, 1), jnp.square(gap).mean(0)
    record = (at.offset, at.pulled, share, residual, disagreement, kept, target_variance.mean())
    evidence = growth.observe(config.growing, statistics.evidence, *record)
    age = jnp.where(misfit.max(0) > CLOSE_ENOUGH, evidence.age, statistics.evidence.age)
    return with_statistics(state, power=power, evidence=evidence._replace(age=age))._replace(
        centers=state.centers + move,
        metric=own_error.reshape(config.fields, state.metric, at.pulled, at.distance, step),
        coefficients=own_error.recenter(coefficients, move),
        covariance_root=root,
    )


def _least_squares(root: Array, projected: Array, weight: Array, forgetting: Array) -> tuple[Array, Array]:
    """Eq. 5 in Potter's form, with directional forgetting: the new S, and the gain on each unit's error.

    A unit forgets only what it knows along x̃, so P cannot wind up while the stream explores few directions.
    """
    leverage, direction = contract(projected, projected), contract(root, projected)
    erased = weight * forgetting / (1 + weight * forgetting)
    total = 1 + weight * leverage - erased
    shrink = (weight - erased / (leverage + 1e-30)) / (total + jnp.sqrt(total))
    direction = computed_once(direction)
    return add_outer(root, -shrink[None] * direction, projected), (weight / total)[None] * direction
