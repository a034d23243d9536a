"""The KFM paper's actor-critic (section 2, steps 1–7) on the parking task."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lwr_jax.reference.kfm import Floats, Memory
from lwr_jax.reference.parking import Lot, Pose

SCALE = np.array([0.1] * 16 + [0.2] * 2 + [0.3] * 2)  # of distances, previous action and action


def pose_features(observation: Floats) -> tuple[float, float, float]:
    """The pose relative to the garage, by trilateration, scaled to about ±1."""
    squared = (observation[:16] ** 2).reshape(4, 4)
    xs, ys = (squared @ (-1, 1, 1, -1) / 12).tolist(), (squared @ (1, 1, -1, -1) / 20 + 2.5).tolist()
    cos, sin = (xs[0] + xs[1] - xs[2] - xs[3]) / 8, (ys[0] + ys[1] - ys[2] - ys[3]) / 8
    x, y, heading = sum(xs) / 4 - 1.25 * cos, sum(ys) / 4 - 1.25 * sin, math.atan2(cos, -sin)
    turned = math.asinh(heading / 0.7) / math.asinh(math.pi / 0.7)
    return math.asinh(x / 2) / math.asinh(6), (y + 5.5) / 10.5, turned


class Critic:
    """Eq. 4 and 5, on offset grids of tiles over the pose."""

    def __init__(self, alpha: float = 0.3, tilings: int = 8, tiles: int = 11) -> None:
        self.step, self.tiles = alpha / tilings, tiles
        self.weights = np.zeros((tilings,) + (tiles + 1,) * 3)
        self.tiling, self.reach = np.arange(tilings), np.array((1.25, 1.0, 1.0))
        self.shift = np.outer((1, 3, 5), self.tiling) % tilings / tilings

    def locate(self, observation: Floats) -> tuple[NDArray[np.int64], ...]:
        position = np.clip((pose_features(observation) / self.reach + 1) / 2, 0, 1) * self.tiles
        return self.tiling, *(position[:, None] + self.shift).astype(int)


class Learner:
    def __init__(self, memory: Memory, gamma: float = 0.99) -> None:
        self.memory, self.critic, self.gamma, self.episodes = memory, Critic(), gamma, 0

    def choose(self, observation: Floats, uniform: float, normal: float) -> tuple[float, float]:
        exploration = 1 - 0.85 * min(self.episodes / 4000, 1)
        motion, steering = (self.memory.recall(np.append(observation, (0, 0)) * SCALE) / SCALE)[-2:].tolist()
        forward = (motion > 0) != (uniform < 0.05 * exploration)
        return 1.0 if forward else -1.0, min(max(steering + exploration * normal, -1.0), 1.0)

    def episode(
        self, lot: Lot, pose: Pose, draws: Iterator[tuple[float, float]], max_steps: int = 80
    ) -> tuple[int, float, bool]:
        """Learn from `pose`, with a uniform and a normal draw an action. Gives steps, return and success."""
        observation, values = lot.observe(pose), self.critic.weights
        tiles, steps, total, collided, parked = self.critic.locate(observation), 0, 0.0, False, False
        while steps < max_steps and not (collided or parked):
            action = self.choose(observation, *next(draws))
            pose, following, reward, collided, parked = lot.step(pose, *action)
            next_tiles = self.critic.locate(following)
            future = 0.0 if collided or parked else self.gamma * values[next_tiles].sum()
            error = reward + future - values[tiles].sum()
            values[tiles] += self.critic.step * error
            self.memory.write(np.append(observation, action) * SCALE, error)
            observation, tiles, steps, total = following, next_tiles, steps + 1, total + reward
        self.episodes += 1
        return steps, total, parked
