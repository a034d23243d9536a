"""The multi-winners KFM associative memory (Ikeya and Osana, eq. 1–3 and 6–10), with its plain inner loop."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass
class Memory:
    """The paper's map, neuron by neuron."""

    weights: Floats  # [component, neuron], changed in place
    columns: int = 40
    tolerance: float = 0.05
    threshold: float = 0.83
    write_radius: float = 0.05
    passes: int = 5
    write_rate: float = 0.6
    initial_width: float = 3.0
    final_width: float = 0.5
    semi_fixing: float = 6.0
    weight_limit: float = 3.0

    def __post_init__(self) -> None:
        neurons = self.weights.shape[1]
        self.row, self.column = np.divmod(np.arange(neurons, dtype=float), self.columns)
        self.plasticity = np.ones(neurons)  # H, which is 0 for a fixed neuron
        self.buffer = np.empty_like(self.weights)  # An array this large is slow to allocate afresh.

    def recall(self, query: Floats) -> Floats:
        """Eq. 1–3."""
        offset = np.subtract(query[:, None], self.weights, out=self.buffer)
        u = (np.abs(offset, out=offset) < self.tolerance).mean(0)
        winners = np.flatnonzero(u >= self.threshold)
        if len(winners):
            return self.weights[:, winners] @ u[winners] / u[winners].sum()
        return self.weights[:, u == u.max()].mean(1)

    def squared_map_distances(self, neuron: int) -> Floats:
        """From one neuron to each, on the map."""
        return (self.row - self.row[neuron]) ** 2 + (self.column - self.column[neuron]) ** 2

    def write(self, pattern: Floats, error: float) -> None:
        """Step 6: eq. 6–10."""
        for t in range(self.passes + 1):
            offset = np.subtract(pattern[:, None], self.weights, out=self.buffer)
            distance = np.einsum("kn,kn->n", offset, offset)
            winner = int(distance.argmin())
            near = distance[winner] <= self.write_radius**2
            if near or t == self.passes:
                break
            width = self.initial_width * (self.final_width / self.initial_width) ** (t / self.passes)
            rate = self.write_rate * (self.passes - t) / self.passes
            neighborhood = np.exp(self.squared_map_distances(winner) / (-2 * width**2))
            offset *= error * rate * self.plasticity * neighborhood
            self.weights += offset
        limit = max(self.weight_limit, np.abs(pattern).max())
        np.clip(self.weights, -limit, limit, out=self.weights)
        if near and error > 0:
            around = np.tanh(np.sqrt(self.squared_map_distances(winner)) / self.semi_fixing)
            self.plasticity = np.minimum(self.plasticity, around)
