"""Mountain Car."""

import math

LOW, HIGH = (-1.2, -0.07), (0.6, 0.07)
ACTIONS = 3


def step(position: float, velocity: float, action: int) -> tuple[float, float, bool]:
    """The next position and velocity, and whether the goal is reached. Every step's reward is −1."""
    velocity += (action - 1) * 0.001 - 0.0025 * math.cos(3 * position)
    velocity = min(max(velocity, LOW[1]), HIGH[1])
    position = min(max(position + velocity, LOW[0]), HIGH[0])
    if position == LOW[0] and velocity < 0:
        velocity = 0.0
    return position, velocity, position >= 0.5 and velocity >= 0
