"""Regression problems as they really arrive: in order, at a high rate, repeated, or with wild values."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_friedman1

from benchmarks.regression_data import read, split
from lwr_jax.lwr import cross

Table = tuple[np.ndarray, np.ndarray]


class Case(NamedTuple):
    """`batches` are learnt in turn. With a `baseline`, the figure is the error over that of the baseline."""

    batches: list[Table]
    test: Table
    baseline: list[Table] | None = None


def arm(seed: int, seconds: int, hertz: int) -> Table:
    """A two-link arm's angles, speeds and accelerations, and its shoulder torque."""
    rng = np.random.default_rng(seed)
    rate = rng.uniform(0.5, 3, (2, 4))
    phase = rate * np.arange(seconds * hertz)[:, None, None] / hertz + rng.uniform(0, 6.3, (2, 4))
    parts = np.sin(phase), rate * np.cos(phase), -rate * rate * np.sin(phase)
    x = 0.5 * np.hstack([part.sum(-1) for part in parts])
    return x, torque(x) + 0.1 * rng.normal(size=len(x))


def torque(x: np.ndarray) -> np.ndarray:
    q1, q2, v1, v2, a1, a2 = x.T
    inertia = (2.5 + np.cos(q2)) * a1 + (1 + np.cos(q2)) / 2 * a2 - np.sin(q2) * (v1 * v2 + v2**2 / 2)
    return inertia + 9.8 * (1.5 * np.cos(q1) + 0.5 * np.cos(q1 + q2)) + 0.5 * v1


def payload_torque(x: np.ndarray) -> np.ndarray:
    """What a mass of 0.5 in the hand adds to the shoulder's torque."""
    q1, q2, v1, v2, a1, a2 = x.T
    inertia = (1 + np.cos(q2)) * (2 * a1 + a2) - np.sin(q2) * (2 * v1 * v2 + v2**2)
    return 0.5 * (inertia + 9.8 * (np.cos(q1) + np.cos(q1 + q2)))


def ridges(x: np.ndarray) -> np.ndarray:
    return np.asarray(cross.cross(x), float)


def waves(x: np.ndarray) -> np.ndarray:
    return np.sin(3 * x[:, 0]) * np.cos(3 * x[:, 1])


def sampled(rng: np.random.Generator, target: Callable, rows: int, noise: float, shift: float = 0) -> Table:
    x = rng.uniform(-1, 1, (rows, 2)) + np.array([shift, 0])
    return x, target(x) + noise * rng.normal(size=rows)


def on_grid(target: Callable) -> Table:
    x = np.asarray(cross.grid(), float)
    return x, target(x)


def fast_arm(seed: int) -> Case:
    rows = arm(seed, 120, 1000)
    return Case([rows], rows)


def arm_after_rest(seed: int) -> Case:
    (x, y), rng = arm(seed, 220, 100), np.random.default_rng(seed + 1)
    rest = np.tile(x[0] * [1, 1, 0, 0, 0, 0], (2000, 1))
    resting = rest + 0.001 * rng.normal(size=rest.shape), torque(rest) + 0.001 * rng.normal(size=len(rest))
    return Case([resting, (x[:20_000], y[:20_000])], (x[20_000:], y[20_000:]))


def arm_with_payload(seed: int) -> Case:
    """The baseline is a new model, which sees only the 60 s after the arm has picked the payload up."""
    x, y = arm(seed, 200, 100)
    y[12_000:] += payload_torque(x[12_000:])
    return Case([(x[:18_000], y[:18_000])], (x[18_000:], y[18_000:]), [(x[12_000:18_000], y[12_000:18_000])])


def coded_input(seed: int) -> Case:
    """One input is a code, each of whose 40 values adds a level of its own."""
    rng = np.random.default_rng(seed)
    code, other = rng.integers(0, 40, 7000), rng.normal(size=7000)
    x, y = np.stack([other, code], 1), other + 0.5 * rng.normal(size=40)[code]
    return Case([(x[:5000], y[:5000])], (x[5000:], y[5000:]))


def sorted_cross(seed: int, rows: int = 10_000) -> Case:
    x, y = sampled(np.random.default_rng(seed), ridges, rows, 0.1)
    order = np.argsort(x[:, 0])
    return Case([(x[order], y[order])], on_grid(ridges))


def distant_region(seed: int, noise: float = 0.05) -> Case:
    rng = np.random.default_rng(seed)
    near = sampled(rng, waves, 10_000, noise)
    return Case([near, sampled(rng, waves, 20_000, noise, 10)], on_grid(waves), [near])


def wild_target(seed: int) -> Case:
    x, y = sampled(np.random.default_rng(seed), ridges, 15_000, 0.1)
    return Case([(x, np.where(np.arange(len(y)) == 4999, 9999, y))], on_grid(ridges), [(x, y)])


def wild_first_row(seed: int) -> Case:
    clean = sampled(np.random.default_rng(seed), ridges, 20_000, 0.1)
    return Case([(np.full((1, 2), 1e9), np.full(1, 1e9)), clean], on_grid(ridges), [clean])


def repeated_rows(seed: int) -> Case:
    x, y = sampled(np.random.default_rng(seed), ridges, 3000, 0.1)
    return Case([(x.repeat(20, 0), y.repeat(20))], on_grid(ridges), [(x, y)])


def logarithm(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    exponent = rng.uniform(0, 6, 3000)
    x, y = 10 ** exponent[:, None], exponent + 0.1 * rng.normal(size=3000)
    return Case([(x[:1000], y[:1000])], (x[1000:], y[1000:]))


def friedman(seed: int) -> Case:
    x, y = make_friedman1(12_500, 50, noise=1, random_state=seed)
    return Case([(x[:10_000], y[:10_000])], (x[10_000:], y[10_000:]))


def wild_input(seed: int) -> Case:
    x, y = sampled(np.random.default_rng(seed), waves, 1000, 0.05)
    spoilt = x.copy()
    spoilt[500, 0] = -999
    return Case([(spoilt, y)], on_grid(waves), [(x, y)])


def wild_targets(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    x, y = sampled(rng, ridges, 10_000, 0.1)
    return Case([(x, y + (rng.random(len(y)) < 0.01) * 10 * rng.normal(size=len(y)))], on_grid(ridges))


def from_file(path: Path) -> Case:
    rows = split(*read(path, ["torque1"]), last=False)
    return Case([(rows.train_x, rows.train_y)], (rows.test_x, rows.test_y))


def interval_cases(seed: int) -> list[tuple[list[Table], dict[str, Table]]]:
    """Batches to learn, each with the rows on which the intervals are then judged."""
    rng, (x, y) = np.random.default_rng(seed), arm(seed, 140, 1000)
    seen = x[:120_000], y[:120_000]
    near, near_y = (array.repeat(20, 0) for array in sampled(rng, ridges, 3000, 0.1))
    fresh, jitter = sampled(rng, ridges, 4000, 0.1), 1e-4 * rng.normal(size=near.shape)
    points, level = sampled(rng, waves, 14_000, 0)
    noisy = level + (0.02 + 0.24 * (points[:, 0] + 1)) * rng.normal(size=len(level))
    quarter = np.where(np.arange(len(level)) >= 6000, np.floor(2 * points[:, 0] + 2), -1)
    varying = {
        f"varying noise, quarter {i + 1}": (points[quarter == i], noisy[quarter == i]) for i in range(4)
    }
    return [
        (
            [seen],
            {
                "arm, its own rows": (seen[0][::13], seen[1][::13]),
                "arm, the next 20 s": (x[120_000::4], y[120_000::4]),
            },
        ),
        ([(near + jitter, near_y)], {"each row nearly repeated 20 times": fresh}),
        ([(points[:6000], noisy[:6000])], varying | {"four ranges away": sampled(rng, waves, 1000, 0.1, 10)}),
    ]


ONLINE: dict[str, Callable[[int], Case]] = {
    "arm at 1 kHz": fast_arm,
    "arm after rest": arm_after_rest,
    "arm with a new payload": arm_with_payload,
    "sorted cross": sorted_cross,
    "sorted cross, 100,000 rows": lambda seed: sorted_cross(seed, 100_000),
    "distant region": distant_region,
    "distant region, no noise": lambda seed: distant_region(seed, 0.0),
    "one wild target": wild_target,
    "wild first row": wild_first_row,
    "repeated rows": repeated_rows,
    "logarithm": logarithm,
    "coded input": coded_input,
    "50 inputs": friedman,
}
BATCH: dict[str, Callable[[int], Case]] = {
    "50 inputs": friedman,
    "one wild input": wild_input,
    "1% wild targets": wild_targets,
}
