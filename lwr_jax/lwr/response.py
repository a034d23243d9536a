"""How a model responds at one standardised input: what the learners and the predictions share."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax.lwr import units
from lwr_jax.lwr.state import State


class Response(NamedTuple):
    offset: Array  # [input, unit] d
    distance: Array  # [unit] dᵀDd, vast for an empty slot
    share: Array  # [unit] w / Σw
    feature: Array  # [input + 1, unit] x̃
    local: Array  # [*output, unit] ŷₖ
    blend: Array  # [*output] ŷ
    leverage: Array  # [] the blend of x̃ᵀP x̃: the model's own uncertainty, over the noise


def respond(state: State, x: Array) -> Response:
    offset = units.offsets(state.centers, x)
    distance = units.masked(units.squared_distances(state.metric, offset), state.active)
    share = jnp.where(state.active, units.shares(distance), 0)
    feature = units.features(offset, jnp.ones_like(x))
    local = units.local_predictions(state.coefficients, feature)
    projected = units.contract(state.covariance_root.swapaxes(0, 1), feature)
    leverage = (share * units.contract(projected, projected)).sum()
    return Response(offset, distance, share, feature, local, units.blend(local, share), leverage)


def track_noise(state: State, at: Response, y: Array, credit: Array, kept: Array | float) -> State:
    """Average the sample's squared error into each unit by `credit`, once `kept` of its mass remains."""
    mass = state.mass * kept + credit
    squared_error = jnp.square(y - at.blend) / (1 + at.leverage)
    # Recent samples count more: the earliest errors say little about the trained model.
    rate = jnp.minimum(2 * credit / (mass + 1), 1)
    return state._replace(mass=mass, noise=state.noise + rate * (squared_error[..., None] - state.noise))
