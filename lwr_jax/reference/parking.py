"""The parking task. A pose is (x, y, heading) of the rear axle's centre, in metres and radians."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pose = tuple[float, float, float]

CAR = ((3.25, 0.9), (3.25, -0.9), (-0.75, -0.9), (-0.75, 0.9))
GARAGE = ((1.5, 0.0), (-1.5, 0.0), (-1.5, 5.0), (1.5, 5.0))


def corners(pose: Pose) -> list[tuple[float, float]]:
    """The car's four corners."""
    x, y, heading = pose
    cos, sin = math.cos(heading), math.sin(heading)
    return [(x + ahead * cos - left * sin, y + ahead * sin + left * cos) for ahead, left in CAR]


def drive(pose: Pose, motion: float, steering: float) -> Pose:
    """The pose after one step."""
    x, y, heading = pose
    length, curvature = 0.5 * motion, math.tan(math.radians(35) * steering) / 2.5
    turn = length * curvature
    chord = 2 * math.sin(turn / 2) / curvature if curvature else length
    return x + chord * math.cos(heading + turn / 2), y + chord * math.sin(heading + turn / 2), heading + turn


def heading_error(pose: Pose) -> float:
    """The angle from backed in, within ±π."""
    return abs(math.remainder(pose[2] + math.pi / 2, 2 * math.pi))


@dataclass(frozen=True)
class Lot:
    """The lot, with its garage."""

    garage_x: float = 0.0
    heading_weight: float = 0.0
    collision_cost: float = 0.0

    def observe(self, pose: Pose, motion: float = 0.0, steering: float = 0.0) -> Floats:
        """The 16 distances, then the last action."""
        distances = [
            math.hypot(x - self.garage_x - gx, y - gy) for x, y in corners(pose) for gx, gy in GARAGE
        ]
        return np.array([*distances, motion, steering])

    def potential(self, pose: Pose) -> float:
        """Φ of the shaped reward."""
        return (
            abs(pose[1] - 3.75) + 2 * abs(pose[0] - self.garage_x) + self.heading_weight * heading_error(pose)
        )

    def in_garage(self, x: float, y: float) -> bool:
        """Which corners are in the garage."""
        return abs(x - self.garage_x) <= 1.5 and 0 <= y <= 5

    def collided(self, pose: Pose) -> bool:
        """Whether the car has hit a wall."""
        if not all((abs(x) <= 12 and -16 <= y <= 0) or self.in_garage(x, y) for x, y in corners(pose)):
            return True
        cos, sin = math.cos(pose[2]), math.sin(pose[2])
        mouth = [(self.garage_x + gx - pose[0], gy - pose[1]) for gx, gy in GARAGE[:2]]
        return any(-0.75 < x * cos + y * sin < 3.25 and abs(y * cos - x * sin) < 0.9 for x, y in mouth)

    def step(self, pose: Pose, motion: float, steering: float) -> tuple[Pose, Floats, float, bool, bool]:
        """The next pose and observation, the reward, and whether the car collided and whether it parked."""
        motion, steering = 1.0 if motion > 0 else -1.0, min(max(steering, -1.0), 1.0)
        new = drive(pose, motion, steering)
        collided = self.collided(new)
        aligned = heading_error(new) <= math.radians(10)
        parked = not collided and aligned and all(self.in_garage(*corner) for corner in corners(new))
        reward = self.potential(pose) - self.potential(new) - 0.05 + parked - self.collision_cost * collided
        return new, self.observe(new, motion, steering), reward, collided, parked
