"""The paper's learner: a fixed number of units within known bounds (Koike, Lee and Abe, section 2)."""

import functools
from typing import final

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from lwr_jax import config as settings
from lwr_jax.config import setting
from lwr_jax.lwr import placement, rules, units
from lwr_jax.lwr.model import Scaling, State, check_size, untrained
from lwr_jax.lwr.response import respond, track_noise

# Forgetting pauses for a unit whose P has grown to this many times its first size.
COVARIANCE_GROWTH = 1e4


@final
class Config(settings.Config, tag="lwr-paper-config"):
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

    def learn(self, state: State, x: Array, y: Array, weight: Array) -> tuple[State, Array, Array]:
        """Eq. 5–7 or 10, each reading the state as it was. `lwr.update` checks the arguments and calls this.

        Args:
            state: any model.
            x, y, weight: the finite sample, [input], [*output] and []. A weight of 0 changes nothing.

        Returns:
            The new state, the prediction made before it, and False, since no unit is ever wanted.
        """
        y, at = state.targets.standardize(y, state.centers.dtype), respond(state, x)
        activation, error = weight * units.activations(at.distance), y[..., None] - at.local
        forgetting = jnp.where(weight > 0, self.forgetting, 1)
        new = track_noise(state, at, y - at.blend, weight * at.share, forgetting)
        if self.rule == "delta":
            step = self.alpha * jnp.broadcast_to(activation, error.shape) * error
            new = new._replace(coefficients=rules.delta_rule(state.coefficients, at.feature, step))
        else:
            limit = COVARIANCE_GROWTH * self.initial_covariance * len(at.feature)
            root, gain = rules.least_squares(state.covariance_root, at.feature, activation, forgetting, limit)
            new = new._replace(
                coefficients=rules.delta_rule(state.coefficients, gain, error), covariance_root=root
            )
        if self.adapt:
            miss = jnp.abs(error) if error.ndim == 1 else jnp.abs(error).mean(0)
            offset = at.offset * (weight > 0)
            centers, metric = rules.adapt_fields(self, state.centers, state.metric, offset, at.distance, miss)
            new = new._replace(centers=centers, metric=metric)
        return new, state.targets.restore(at.blend), jnp.array(False)

    def prepare(self, state: State) -> State:
        """`state` itself: this learner keeps nothing beside the model."""
        return state


def init(key: Array, config: Config, low: ArrayLike, high: ArrayLike, outputs: int | None = None) -> State:
    """The paper's model before any sample. Nothing is rescaled.

    Args:
        key: for random placement.
        config: the settings.
        low, high: the bounds within which the units are placed, [input].
        outputs: the length of y, or None for scalar targets.

    Returns:
        Units that all predict 0.
    """
    config, (low, high) = config.validated(), placement.checked_bounds(low, high)
    check_size(len(low), config.units)
    outputs = None if outputs is None else settings.Allowed(low=1).convert("outputs", int, outputs)
    return _place(key, config, low, high, outputs)


@functools.partial(jax.jit, static_argnames="outputs")
def _place(key: Array, config: Config, low: Array, high: Array, outputs: int | None) -> State:
    if config.placement == "grid":
        centers = placement.grid_centers(low, high, placement.grid_side(config.units, len(low)))
    else:
        centers = placement.random_centers(key, low, high, config.units)
    deviation = config.width * placement.spacing(low, high, config.units)
    metric = placement.diagonal(deviation**-2, config.units)
    targets = Scaling.identity(() if outputs is None else (outputs,))
    return untrained(centers, metric, config.initial_covariance, Scaling.identity(low.shape), targets)
