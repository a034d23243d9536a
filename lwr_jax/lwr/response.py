"""How a model responds at one input: what the learners and the predictions share."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from lwr_jax._xla.elementwise import computed_once
from lwr_jax._xla.sums import contract, contract_transposed
from lwr_jax.lwr import units
from lwr_jax.lwr.model import State


class Response(NamedTuple):
    """In the model's standardised coordinates."""

    offset: Array  # [input, unit] d
    pulled: Array  # [input, unit] D d
    distance: Array  # [unit] dᵀDd, vast for an empty slot
    share: Array  # [unit] w / Σw
    feature: Array  # [input + 1, unit] x̃
    local: Array  # [*output, unit] ŷₖ
    blend: Array  # [*output] ŷ
    projected: Array  # [input + 1, unit] Sᵀx̃
    leverage: Array  # [] the blend of x̃ᵀP x̃: the model's own uncertainty, over the noise


def respond(state: State, x: Array) -> Response:
    """Eq. 2–4 at one input `x` [input], which is in the caller's units."""
    offset = units.offsets(state.centers, state.inputs.standardize(x, state.centers.dtype))
    pulled = contract(state.metric, offset)
    distance = computed_once(units.masked(contract(pulled, offset), state.active))
    share = jnp.where(state.active, units.shares(distance), 0)
    feature = units.features(offset, jnp.ones(len(x), offset.dtype))
    local = computed_once(units.local_predictions(state.coefficients, feature))
    projected = computed_once(contract_transposed(state.covariance_root, feature))
    leverage = units.blend(contract(projected, projected), share)
    blend = units.blend(local, share)
    return Response(offset, pulled, distance, share, feature, local, blend, projected, leverage)


def track_noise(state: State, at: Response, error: Array, credit: Array, kept: Array | float) -> State:
    """Average a sample's squared error into each unit's noise.

    Args:
        state, at: the model and its response to the sample.
        error: y − ŷ, [*output].
        credit: how much of the sample goes to each unit, [unit].
        kept: the fraction of each unit's mass that is not forgotten.

    Returns:
        The model with its new mass and noise.
    """
    mass = state.mass * kept + credit
    squared_error = jnp.square(error) / (1 + at.leverage)
    # Recent samples count more: the earliest errors say little about the trained model.
    rate = jnp.broadcast_to(jnp.minimum(2 * credit / (mass + 1), 1), state.noise.shape)
    return state._replace(mass=mass, noise=state.noise + rate * (squared_error[..., None] - state.noise))
