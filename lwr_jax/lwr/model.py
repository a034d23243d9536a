"""Locally weighted regression, one sample at a time (Koike, Lee and Abe, section 2)."""

import functools
from typing import NamedTuple

import chex
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from lwr_jax import config as settings
from lwr_jax.compiling import fast_jit
from lwr_jax.config import setting
from lwr_jax.loops import select
from lwr_jax.lwr import placement, rules, units


class Config(settings.Config):
    """The paper's regression."""

    units: int = setting(49, "number of local models, K", low=1, high=2**20)
    placement: str = setting("grid", "where units start", choices=("grid", "random"))
    width: float = setting(0.3, "initial standard deviation of a field, in grid spacings", positive=True)
    rule: str = setting("least-squares", "eq. 5 or eq. 10", choices=("least-squares", "delta"))
    forgetting: float = setting(0.999, "λ of eq. 5", positive=True, high=1)
    initial_covariance: float = setting(100.0, "diagonal of the first P", positive=True)
    alpha: float = setting(0.3, "α of eq. 10", low=0)
    adapt: bool = setting(True, "move and reshape the fields (eq. 6 and 7)")
    center_rate: float = setting(0.01, "η of eq. 6", low=0, high=1)
    max_error: float = setting(0.5, "e_max of eq. 6", positive=True)
    metric_rate: float = setting(0.01, "ρ of eq. 7", low=0)
    ranked: int = setting(4, "M of eq. 7", low=2, high=32)


class State(NamedTuple):
    centers: Array  # [input, unit] c
    metric: Array  # [input, input, unit] D
    coefficients: Array  # [input + 1, unit] β, the offset last
    covariance_root: Array  # [input + 1, input + 1, unit] S, where P = S Sᵀ
    slope_scale: Array  # [input] multiplies d in x̃


class Info(NamedTuple):
    prediction: Array  # [] made before learning from the sample
    skipped: Array  # [] the sample was not finite, and changed nothing


def init(key: Array, config: Config, low: ArrayLike, high: ArrayLike) -> State:
    """Units placed within the bounds `low` and `high` [input], all predicting 0."""
    config = config.validated()
    low, high = jnp.asarray(low, float), jnp.asarray(high, float)
    if config.placement == "grid":
        centers = placement.grid_centers(low, high, placement.grid_side(config.units, len(low)))
    else:
        centers = placement.random_centers(key, low, high, config.units)
    deviation = config.width * placement.spacing(low, high, config.units)
    return State(
        centers=centers,
        metric=placement.diagonal(deviation**-2, config.units),
        coefficients=jnp.zeros((len(low) + 1, config.units), low.dtype),
        covariance_root=placement.diagonal(
            jnp.full(len(low) + 1, config.initial_covariance**0.5, low.dtype), config.units
        ),
        slope_scale=jnp.ones_like(low),
    )


def predict(state: State, x: ArrayLike) -> Array:
    """Eq. 2 at `x` [..., input]."""

    @functools.partial(jnp.vectorize, signature="(n)->()")
    def at(x: Array) -> Array:
        offset = units.offsets(state.centers, x)
        local = units.local_predictions(state.coefficients, units.features(offset, state.slope_scale))
        return (units.shares(units.squared_distances(state.metric, offset)) * local).sum()

    return at(jnp.asarray(x, state.centers.dtype))


def update(config: Config, state: State, x: Array, y: Array) -> tuple[State, Info]:
    """Learn from one sample. Every rule reads the state as it was before the sample."""
    chex.assert_shape([x, y], [state.slope_scale.shape, ()])
    offset = units.offsets(state.centers, x)
    distance = units.squared_distances(state.metric, offset)
    weight, feature = units.activations(distance), units.features(offset, state.slope_scale)
    local = units.local_predictions(state.coefficients, feature)
    error = y - local
    if config.rule == "delta":
        step = config.alpha * weight * error
        new = state._replace(coefficients=rules.delta_rule(state.coefficients, feature, step))
    else:
        limit = 1e4 * config.initial_covariance * len(feature)
        root, gain = rules.least_squares(state.covariance_root, feature, weight, config.forgetting, limit)
        new = state._replace(coefficients=state.coefficients + gain * error, covariance_root=root)
    if config.adapt:
        active, miss = rules.most_active(distance, config.ranked), jnp.abs(error)
        new = new._replace(
            centers=rules.move_center(
                state.centers, offset, active[0], miss, config.center_rate, config.max_error
            ),
            metric=rules.reshape_fields(state.metric, offset, active, miss, config.metric_rate),
        )
    finite = jnp.isfinite(x).all() & jnp.isfinite(y)
    return select(finite, new, state), Info((units.shares(distance) * local).sum(), ~finite)


@fast_jit
def fit(config: Config, state: State, xs: Array, ys: Array) -> tuple[State, Info]:
    """`update` on each row of `xs` [sample, input] and `ys` [sample], in order."""
    return lax.scan(lambda state, sample: update(config, state, *sample), state, (xs, ys))
