"""Speed of `kfm-paper` and of the KFM kernels against the NumPy reference, on one core."""

import statistics
import time
from typing import Any

import jax
import numpy as np
from jax import lax

import lwr_jax
from benchmarks.harness import Row, options, save, seconds, show, use_cores
from benchmarks.replay import episode_draws
from lwr_jax import kfm
from lwr_jax.agents.kfm.paper import MEMORY
from lwr_jax.compiling import fast_jit
from lwr_jax.reference.kfm import Memory
from lwr_jax.reference.kfm_agent import Learner
from lwr_jax.reference.parking import Lot

COMPONENTS, PATTERNS = 20, 1000


def time_paper_agent(seeds: int = 16, episodes: int = 100, repeats: int = 3) -> Row:
    """Learning steps a second on `parking`, through `sweep` in float32 and in the reference.

    The reference replays seed 0 of a float64 sweep, and must take the same steps and end with the same map.
    """

    def train(**sizes: Any) -> lwr_jax.Run:
        return lwr_jax.sweep("parking", "kfm-paper", evaluation_episodes=0, **sizes)

    runs = [train(seeds=seeds, episodes=episodes) for _ in range(repeats)]
    speed = statistics.median(run.steps.sum() / run.timing["training"] for run in runs)

    exact = train(seeds=1, episodes=episodes, dtype="float64")
    weights = train(seeds=1, episodes=1, dtype="float64", settings={"learning": False}).state().memory.weights
    with jax.enable_x64(True):
        draws = [
            (start.pose.tolist(), np.stack(noise, 1).tolist())
            for start, noise in episode_draws(exact.tasks[0], exact.agents[0], 0, episodes)
        ]
    learner, began = Learner(Memory(np.array(weights))), time.perf_counter()
    steps = [learner.episode(Lot(), pose, iter(noise))[0] for pose, noise in draws]
    reference = sum(steps) / (time.perf_counter() - began)
    difference = float(np.abs(learner.memory.weights - np.asarray(exact.state().memory.weights)).max())
    return {
        "agent": "kfm-paper",
        "seeds": seeds,
        "steps/s": speed,
        "reference": reference,
        "× reference": speed / reference,
        "compile s": runs[0].timing["compile"],
        "agrees": steps == exact.steps[0, 0].tolist() and difference < 1e-6,
    }


def time_kernels(side: int) -> list[Row]:
    """Patterns a second for `write` and `recall` on a square map, each in one compiled loop."""
    config = MEMORY.replace(rows=side, columns=side)
    patterns = np.random.default_rng(0).uniform(0, 1, (PATTERNS, COMPONENTS))
    empty = kfm.init(jax.random.key(0), config, COMPONENTS)
    write = fast_jit(lambda c, state, xs: lax.scan(lambda s, x: kfm.write(c, s, x, 0.5), state, xs)[0])
    recall = fast_jit(lambda c, state, xs: lax.map(lambda x: kfm.recall(c, state, x).pattern, xs))

    memory = Memory(np.array(empty.weights, float), columns=side)
    slow_write = seconds(lambda: [memory.write(pattern, 0.5) for pattern in patterns])
    slow_recall = seconds(lambda: [memory.recall(pattern) for pattern in patterns])
    state = write(config, empty, patterns)
    fast_write = seconds(lambda: jax.block_until_ready(write(config, empty, patterns)), 5)
    fast_recall = seconds(lambda: jax.block_until_ready(recall(config, state, patterns)), 5)
    return [
        {
            "work": f"{name}, {side}×{side} neurons",
            "a second": PATTERNS / fast,
            "reference": PATTERNS / slow,
            "× reference": slow / fast,
        }
        for name, fast, slow in [("write", fast_write, slow_write), ("recall", fast_recall, slow_recall)]
    ]


def main() -> None:
    arguments = options(__doc__).parse_args()
    use_cores(1)
    rows = [row for side in (20, 40, 64) for row in time_kernels(side)]
    show("Patterns a second", rows)
    save({"kernels": rows}, arguments.json)


if __name__ == "__main__":
    main()
