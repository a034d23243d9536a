"""The paper's regression (eq. 2–7 and 10), with P kept as the paper writes it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Settings:
    rule: str = "least-squares"  # eq. 5, or "delta" for eq. 10
    forgetting: float = 0.999  # λ
    initial_covariance: float = 100.0  # diagonal of the first P
    alpha: float = 0.3  # α
    adapt: bool = True  # eq. 6 and 7
    center_rate: float = 0.01  # η
    max_error: float = 0.5  # e_max
    metric_rate: float = 0.01  # ρ
    ranked: int = 4  # M


class Regression:
    """Units at `centers` [unit, input], with `metric` [input, input] or [unit, input, input]."""

    def __init__(self, settings: Settings, centers: ArrayLike, metric: ArrayLike) -> None:
        self.settings = settings
        self.centers: Floats = np.array(centers, np.float64)
        units, inputs = self.centers.shape
        self.metric: Floats = np.broadcast_to(np.asarray(metric, np.float64), (units, inputs, inputs)).copy()
        self.coefficients: Floats = np.zeros((units, inputs + 1))
        self.covariance: Floats = np.tile(settings.initial_covariance * np.eye(inputs + 1), (units, 1, 1))

    def predict(self, x: ArrayLike) -> Floats:
        """Eq. 2 at `x` [..., input]."""
        offset = np.asarray(x, np.float64)[..., None, :] - self.centers
        distance = np.einsum("...ki,kij,...kj->...k", offset, self.metric, offset)
        weight = np.exp(-0.5 * (distance - distance.min(-1, keepdims=True)))
        local = np.einsum("...ki,ki->...k", offset, self.coefficients[:, :-1]) + self.coefficients[:, -1]
        return (weight * local).sum(-1) / weight.sum(-1)

    def update(self, x: Floats, y: float) -> None:
        settings = self.settings
        offset = x - self.centers
        pulled = np.einsum("kij,kj->ki", self.metric, offset)
        distance = np.einsum("ki,ki->k", pulled, offset)
        weight = np.exp(-0.5 * distance)
        feature = np.concatenate([offset, np.ones((len(offset), 1))], axis=1)
        error = y - np.einsum("ki,ki->k", feature, self.coefficients)
        if settings.rule == "delta":
            self.coefficients += (settings.alpha * weight * error)[:, None] * feature
        else:
            self._least_squares(feature, weight, error)
        if settings.adapt:
            active = np.argsort(distance, kind="stable")[: settings.ranked]
            miss = np.abs(error[active])
            step = settings.center_rate * min(1, miss[0] / settings.max_error)
            self.centers[active[0]] += step * offset[active[0]]  # eq. 6
            if miss.argmin() != 0:
                self._reshape(active[np.argsort(miss, kind="stable")], pulled, distance)

    def fit(self, xs: ArrayLike, ys: ArrayLike) -> None:
        for x, y in zip(np.asarray(xs, np.float64), np.asarray(ys, np.float64), strict=True):
            self.update(x, y)

    def _least_squares(self, feature: Floats, weight: Floats, error: Floats) -> None:
        """Eq. 5, with its fraction multiplied through by w, which may be 0."""
        forgetting = self.settings.forgetting
        direction = np.einsum("kij,kj->ki", self.covariance, feature)
        factor = weight / (forgetting + weight * np.einsum("ki,ki->k", direction, feature))
        self.covariance -= factor[:, None, None] * (direction[:, :, None] * direction[:, None, :])
        self.covariance /= forgetting
        self.coefficients += (weight * error)[:, None] * np.einsum("kij,kj->ki", self.covariance, feature)

    def _reshape(self, best_first: NDArray[np.intp], pulled: Floats, distance: Floats) -> None:
        """Eq. 7. A unit whose centre is the input has no direction to change."""
        rank = np.arange(len(best_first)) * (2 / (len(best_first) - 1)) - 1
        apart = distance[best_first] > 0
        units = best_first[apart]
        step = ((1 + self.settings.metric_rate) ** rank[apart] - 1) / distance[units]
        self.metric[units] += step[:, None, None] * (pulled[units, :, None] * pulled[units, None, :])
