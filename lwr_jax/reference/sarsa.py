"""The LWR paper's Sarsa(0) on Mountain Car (section 3): a table, and local models fixed or adapting."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lwr_jax.reference import mountain_car
from lwr_jax.reference.mountain_car import ACTIONS, HIGH, LOW

Floats = NDArray[np.float64]


class ActionValues(Protocol):
    """What `episode` needs of a value function."""

    def read(self, position: float, velocity: float) -> tuple[Floats, Any]:
        """Q of each action, and what `learn` needs to know of the state."""

    def learn(self, where: Any, action: int, target: float) -> None: ...


class Table:
    """Eq. 11."""

    def __init__(self, alpha: float = 0.1, bins: int = 30) -> None:
        self.alpha, self.bins, self.q = alpha, bins, np.zeros((bins, bins, ACTIONS))

    def read(self, position: float, velocity: float) -> tuple[Floats, Any]:
        """Q of each action, and the cell."""
        row = min(int((position - LOW[0]) / (HIGH[0] - LOW[0]) * self.bins), self.bins - 1)
        column = min(int((velocity - LOW[1]) / (HIGH[1] - LOW[1]) * self.bins), self.bins - 1)
        return self.q[row, column], (row, column)

    def learn(self, where: Any, action: int, target: float) -> None:
        """Eq. 11."""
        values = self.q[where]
        values[action] += self.alpha * (target - values[action])


class LocalModels:
    """Eq. 12, with eq. 6 and 7 if `adapt`. One model an action; d in x̃ is in initial field widths."""

    def __init__(
        self,
        adapt: bool,
        side: int = 7,
        alpha: float = 0.05,
        metric: tuple[float, float] = (70.0, 9000.0),
        center_rate: float = 0.001,
        max_error: float = 10.0,
        metric_rate: float = 0.001,
        ranked: int = 4,
    ) -> None:
        self.adapt, self.alpha, self.center_rate, self.max_error = adapt, alpha, center_rate, max_error
        self.growth = (1 + metric_rate) ** np.linspace(-1, 1, ranked) - 1
        grid = np.stack(np.meshgrid(*np.linspace(LOW, HIGH, side).T, indexing="ij"), -1).reshape(-1, 2)
        self.centers = np.tile(grid, (ACTIONS, 1, 1))  # [action, unit, input]
        self.metric = np.tile(np.diag(metric), (ACTIONS, len(grid), 1, 1))
        self.scale = np.sqrt(metric)
        self.slopes, self.intercepts = np.zeros_like(self.centers), np.zeros((ACTIONS, len(grid)))

    def read(self, position: float, velocity: float) -> tuple[Floats, Any]:
        """Eq. 2 for each action, and what `learn` reuses."""
        x = np.array((position, velocity))
        offset = x - self.centers
        weight = np.exp(-0.5 * np.einsum("aki,akij,akj->ak", offset, self.metric, offset))
        scaled = offset * self.scale
        local = np.einsum("aki,aki->ak", scaled, self.slopes) + self.intercepts
        return (weight * local).sum(1) / weight.sum(1), (x, scaled, weight)

    def learn(self, where: Any, action: int, target: float) -> None:
        """Eq. 12, then eq. 6 and 7."""
        x, scaled, weight = where
        if self.adapt:
            offset = x - self.centers[action]
            pulled = np.einsum("kij,kj->ki", self.metric[action], offset)
            distance = np.einsum("ki,ki->k", pulled, offset)
            scaled, weight = offset * self.scale, np.exp(-0.5 * distance)
        else:
            scaled, weight = scaled[action], weight[action]
        error = target - (np.einsum("ki,ki->k", scaled, self.slopes[action]) + self.intercepts[action])
        step = self.alpha * weight * error
        self.slopes[action] += step[:, None] * scaled
        self.intercepts[action] += step
        if self.adapt:
            active = distance.argsort(kind="stable")[: len(self.growth)]
            miss = np.abs(error[active])
            pull = self.center_rate * min(1, miss[0] / self.max_error)
            self.centers[action, active[0]] += pull * offset[active[0]]
            if miss.argmin() != 0:
                units = active[miss.argsort(kind="stable")]
                outer = pulled[units, :, None] * pulled[units, None, :]
                self.metric[action, units] += (self.growth / distance[units])[:, None, None] * outer


def episode(
    values: ActionValues,
    position: float,
    draws: Iterator[float],
    max_steps: int = 2000,
    epsilon: float = 0.01,
    gamma: float = 1.0,
) -> int:
    """Learn for one episode from `position` at rest, with one uniform draw an action. Returns its steps."""

    def choose(position: float, velocity: float) -> tuple[Any, int, float]:
        q, where = values.read(position, velocity)
        draw = next(draws)
        action = int(draw / epsilon * ACTIONS) if draw < epsilon else int(q.argmax())
        return where, action, q[action]

    velocity, steps, arrived = 0.0, 0, False
    where, action, _ = choose(position, velocity)
    while not arrived and steps < max_steps:
        position, velocity, arrived = mountain_car.step(position, velocity, action)
        next_where, next_action, next_value = choose(position, velocity)
        values.learn(where, action, -1.0 if arrived else -1.0 + gamma * next_value)
        where, action, steps = next_where, next_action, steps + 1
    return steps
