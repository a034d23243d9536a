"""The paper's learner: a fixed number of units within known bounds (Koike, Lee and Abe, section 2)."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lwr_jax import config as settings
from lwr_jax.config import setting
from lwr_jax.errors import UsageError
from lwr_jax.lwr import placement, rules, scaling, units
from lwr_jax.lwr.response import respond, track_noise
from lwr_jax.lwr.state import State, untrained

# Forgetting pauses for a unit whose P has grown to this many times its first size.
COVARIANCE_GROWTH = 1e4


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


def init(key: Array, config: Config, low: ArrayLike, high: ArrayLike, outputs: int | None = None) -> State:
    """Units placed within the bounds `low` and `high` [input], all predicting 0. Nothing is rescaled."""
    return _place(key, config.validated(), *_checked_bounds(low, high), outputs)


@functools.partial(jax.jit, static_argnames="outputs")
def _place(key: Array, config: Config, low: Array, high: Array, outputs: int | None) -> State:
    if config.placement == "grid":
        centers = placement.grid_centers(low, high, placement.grid_side(config.units, len(low)))
    else:
        centers = placement.random_centers(key, low, high, config.units)
    deviation = config.width * placement.spacing(low, high, config.units)
    metric = placement.diagonal(deviation**-2, config.units)
    targets = scaling.identity(() if outputs is None else (outputs,))
    return untrained(centers, metric, config.initial_covariance, scaling.identity(low.shape), targets)


def learn(config: Config, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array, Array]:
    """The new state, the prediction made before it, and False, since no unit is ever wanted.

    Every rule reads the state as it was before the sample. A weight of 0 changes nothing.
    """
    y, at = state.targets.standardize(y), respond(state, state.inputs.standardize(x))
    activation, error = weight * units.activations(at.distance), y[..., None] - at.local
    forgetting = jnp.where(weight > 0, config.forgetting, 1)
    new = track_noise(state, at, y, weight * at.share, forgetting)
    if config.rule == "delta":
        step = config.alpha * activation * error
        new = new._replace(coefficients=rules.delta_rule(state.coefficients, at.feature, step))
    else:
        limit = COVARIANCE_GROWTH * config.initial_covariance * len(at.feature)
        root, gain = rules.least_squares(state.covariance_root, at.feature, activation, forgetting, limit)
        new = new._replace(
            coefficients=rules.delta_rule(state.coefficients, gain, error), covariance_root=root
        )
    if config.adapt:
        miss = jnp.abs(error) if error.ndim == 1 else jnp.abs(error).mean(0)
        offset = at.offset * (weight > 0)
        centers, metric = rules.adapt_fields(config, state.centers, state.metric, offset, at.distance, miss)
        new = new._replace(centers=centers, metric=metric)
    return new, state.targets.restore(at.blend), jnp.array(False)


def _checked_bounds(low: ArrayLike, high: ArrayLike) -> tuple[Array, Array]:
    low, high = jnp.asarray(low, float), jnp.asarray(high, float)
    if low.ndim != 1 or low.shape != high.shape or not len(low):
        raise UsageError(
            f"low and high must each give one bound an input; got shapes {low.shape}, {high.shape}"
        )
    known = not isinstance(low, jax.core.Tracer) and not isinstance(high, jax.core.Tracer)
    if known and not (np.isfinite([low, high]).all() and np.less_equal(low, high).all()):
        raise UsageError(f"low and high must be finite, with low at most high; got {low} and {high}")
    return low, high
