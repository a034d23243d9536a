"""What an agent can show a report of its state."""

from typing import NamedTuple

import numpy as np


class ReceptiveFields(NamedTuple):
    """Gaussian fields over the observation, with its first `angles` (cos, sin) pairs read as angles."""

    name: str  # what the units model
    centers: np.ndarray  # [coordinate, unit]
    metric: np.ndarray  # [coordinate, coordinate, unit]
    angles: int = 0


class NeuronMap(NamedTuple):
    """A Kohonen map."""

    plasticity: np.ndarray  # [row, column], 0 where a neuron is fixed
    weights: dict[str, np.ndarray]  # [row, column] for each component that is worth a picture
