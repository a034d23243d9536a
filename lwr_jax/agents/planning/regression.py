"""Locally weighted regression with several outputs, on a fixed grid of units over the unit cube."""

from typing import NamedTuple, final

import jax
import jax.numpy as jnp
from jax import Array

from lwr_jax.agents.planning.lattice import Lattice, side_within, spread
from lwr_jax.config import Config, setting
from lwr_jax.lwr import placement, rules, units

SHARED_SAMPLES = 100


class Fit(NamedTuple):
    """A feature is a dimension, an extra input, or the constant, in that order."""

    centers: Array  # [dimension, unit]
    coefficients: Array  # [output, feature, unit]
    covariance_root: Array  # [feature, feature, unit]
    samples: Array  # []


@final
class GridRegression(Config, tag="grid-regression"):
    """Eq. 2–5 with round fields. Extra inputs, such as the action, enter the models but not the fields."""

    units: int = setting(144, "most local models, on a grid", low=1, high=2**14)
    width: float = setting(0.5, "standard deviation of a field, in grid spacings", positive=True)
    initial_covariance: float = setting(1000.0, "diagonal of the first P", positive=True, high=1e6)
    forgetting: float = setting(0.999, "λ of eq. 5 for a sample at a unit's centre", low=0.5, high=1)
    sharing: float = setting(0.01, "weight that every unit, however far, gives the first samples", low=0)

    def init(self, dimensions: int, extras: int, outputs: int) -> Fit:
        side = side_within(self.units, dimensions)
        edge = jnp.full(dimensions, 0.5 / side)
        centers, features = placement.grid_centers(edge, 1 - edge, side), dimensions + extras + 1
        count = centers.shape[1]
        root = placement.diagonal(jnp.full(features, self.initial_covariance**0.5, centers.dtype), count)
        return Fit(centers, jnp.zeros((outputs, features, count)), root, jnp.zeros(()))

    def deviation(self, dimensions: int) -> float:
        return self.width / side_within(self.units, dimensions)

    def learn(
        self, fit: Fit, lattice: Lattice, point: Array, extra: Array, target: Array, given: Array
    ) -> Fit:
        """One sample. Outputs for which `given` [output] is false keep their coefficients."""
        feature, distance = self._features(fit, lattice, point, extra)
        weight = units.activations(distance)
        error = given[:, None] * (target[:, None] - units.local_predictions(fit.coefficients, feature))
        # Each unit forgets only as it is taught, so places left long ago are not lost.
        forgetting = 1 - (1 - self.forgetting) * weight
        weight += self.sharing / (1 + fit.samples / SHARED_SAMPLES) ** 2
        limit = self.initial_covariance
        root, gain = rules.least_squares(fit.covariance_root, feature, weight, forgetting, limit)
        return Fit(fit.centers, fit.coefficients + error[:, None] * gain, root, fit.samples + 1)

    def predict(self, fit: Fit, lattice: Lattice, point: Array, extra: Array) -> Array:
        """[output]"""
        feature, distance = self._features(fit, lattice, point, extra)
        return units.blend(units.local_predictions(fit.coefficients, feature), units.shares(distance))

    def tabulate(self, fit: Fit, lattice: Lattice, extras: Array) -> Array:
        """`predict` at every node for each row of `extras` [case, extra], as [output, case, node]."""
        dimensions, features = lattice.dimensions, fit.coefficients.shape[1]
        ticks = fit.centers[-1, : side_within(self.units, dimensions)]
        offset = lattice.gaps(ticks) / self.deviation(dimensions)
        share = units.shares(offset.swapaxes(1, 2) ** 2).swapaxes(1, 2)
        own_axis = jnp.eye(features, dimensions, dtype=bool)[..., None, None]
        terms = jax.vmap(spread, (1, 0), 1)(fit.coefficients, share * jnp.where(own_axis, offset, 1))
        factors = jnp.pad(extras.T, ((dimensions, 1), (0, 0)), constant_values=1)
        return units.contract(terms[:, None], factors[..., None])

    def _features(self, fit: Fit, lattice: Lattice, point: Array, extra: Array) -> tuple[Array, Array]:
        """x̃ = (d in field widths, extra, 1) as [feature, unit], and dᵀDd."""
        offset = lattice.shortest(units.offsets(fit.centers, point)) * (1 / self.deviation(len(point)))
        constant = jnp.append(extra, 1)[:, None] * jnp.ones_like(offset[0])
        return jnp.concatenate([offset, constant]), units.contract(offset, offset)
