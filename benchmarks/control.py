"""Episodes and seconds that `lwr`, plain Sarsa(λ) and `tiles` need to reach each threshold."""

import time
from typing import Any

import jax
import numpy as np

from benchmarks import harness
from lwr_jax.compiling import fast_jit
from lwr_jax.presets import PRESETS
from lwr_jax.sweeps import training
from lwr_jax.sweeps.settings import Setup, changed
from lwr_jax.sweeps.statistics import interval

THRESHOLDS = {"mountain-car": (-110, -101), "cartpole": (475,), "acrobot": (-100, -90, -80)}
LEARNERS = {"lwr": ("lwr", {}), "lwr, method=sarsa": ("lwr", {"method": "sarsa"}), "tiles": ("tiles", {})}
CHECKPOINTS = (1, 2, 3, 4, 5, 7, 10, 14, 20, 27, 37, 50, 75, 100, 140, 200, 270, 370, 500)
FROZEN_EPISODES, STRETCHES = 100, 2048


_prepare = jax.jit(training.prepare)
_advance = fast_jit(lambda job, progress: training.advance(job, progress, STRETCHES))


def first_passages(setup: Setup, seed: int, thresholds: tuple[int, ...]) -> np.ndarray:
    """[threshold, 2]: the first checkpoint whose frozen mean return reaches it, and the seconds by then."""

    def job(agent: Any, stream: int, until: int) -> training.Job:
        counts = (np.int32(count) for count in (stream, until, STRETCHES))
        return jax.device_put(training.Job(setup.task, agent, np.uint32(seed), *counts))

    untrained = job(setup.agent, training.TRAINING_STREAM, 0)
    progress = _prepare(untrained, jax.jit(training.untrained)(untrained), np.int32(0))
    frozen = job(training.Frozen(trained=setup.agent), training.EVALUATION_STREAM, FROZEN_EPISODES)
    passages, seconds = np.full((len(thresholds), 2), np.inf), 0.0
    for checkpoint in CHECKPOINTS:
        learning, began = job(setup.agent, training.TRAINING_STREAM, checkpoint), time.process_time()
        while int(progress.episode) < checkpoint:
            progress, _ = _advance(learning, progress)
        seconds += time.process_time() - began
        _, log = _advance(frozen, _prepare(frozen, progress.learner, np.int32(0)))
        score = np.asarray(log.returns)[:FROZEN_EPISODES].mean()
        passages[np.isinf(passages[:, 0]) & (score >= np.array(thresholds))] = checkpoint, seconds
        if np.isfinite(passages).all():
            break
    return passages


def _median(values: np.ndarray) -> str:
    """Seeds that never pass count as slower than any that did."""
    never = 1e9
    ends = (
        f"{float(f'{end:.3g}'):g}" if end < 1e6 else "never"
        for end in interval(np.minimum(values, never), "median")
    )
    return "{} [{}, {}]".format(*ends)


def measure(task: str, learner: str, seeds: range) -> list[harness.Row]:
    agent, settings = LEARNERS[learner]
    setup = changed(Setup(task=PRESETS[task].task, agent=PRESETS[task].agents[agent]), settings)
    first_passages(setup, seeds[0], (-(10**9),))  # compiles
    passages = np.stack([first_passages(setup, seed, THRESHOLDS[task]) for seed in seeds], -1)
    return [
        {
            "task": task,
            "return": threshold,
            "agent": learner,
            "seeds that reach it": int(np.isfinite(episodes).sum()),
            "episodes": _median(episodes),
            "CPU milliseconds": _median(1000 * seconds),
        }
        for threshold, (episodes, seconds) in zip(THRESHOLDS[task], passages, strict=True)
    ]


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=THRESHOLDS, default=list(THRESHOLDS))
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=10000)
    arguments = parser.parse_args()
    harness.use_cores(1)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    rows = [row for task in arguments.tasks for name in LEARNERS for row in measure(task, name, seeds)]
    rows.sort(key=lambda row: (arguments.tasks.index(row["task"]), row["return"]))
    harness.show("Medians over seeds, with 95% intervals", rows)
    harness.save({"thresholds": rows}, arguments.json)


if __name__ == "__main__":
    main()
