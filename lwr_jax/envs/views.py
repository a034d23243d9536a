"""What a task can tell a report about how to draw it."""

from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """The line or plane through a task's states that is drawn. Other coordinates are held at their middle."""

    axes: tuple[int, ...]  # one or two coordinates
    labels: tuple[str, ...]  # of those
    actions: tuple[str, ...]  # the name of each discrete action, or of the first continuous one
    angles: int = 0  # leading (cos, sin) pairs of the observation, each of which is one coordinate


class Scene(NamedTuple):
    """An episode seen from above."""

    name: str  # of its files
    floor: np.ndarray  # [point, 2] the outline of the free space, in metres
    bodies: np.ndarray  # [step, point, 2] the outline of what moves
    track: np.ndarray  # [step, 2] the path of one point of it
    success: str = "succeeded"  # what to call a successful ending
