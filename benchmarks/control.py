"""Episodes and seconds that `lwr`, plain Sarsa(λ) and `tiles` need to reach each threshold."""

import itertools

import numpy as np

import lwr_jax
from benchmarks import harness
from lwr_jax.sweeps.statistics import interval

THRESHOLDS = {"mountain-car": (-110, -101), "cartpole": (475,), "acrobot": (-100, -90, -80)}
LEARNERS = {"lwr": ("lwr", {}), "lwr, method=sarsa": ("lwr", {"method": "sarsa"}), "tiles": ("tiles", {})}
CHECKPOINTS = (1, 2, 3, 4, 5, 7, 10, 14, 20, 27, 37, 50, 75, 100, 140, 200, 270, 370, 500)
FROZEN_EPISODES = 100


def first_passages(task: str, learner: str, seed: int, thresholds: tuple[int, ...]) -> np.ndarray:
    """[threshold, 2]: the first checkpoint whose frozen mean return reaches it, and the seconds by then."""
    agent, settings = LEARNERS[learner]
    passages, seconds, run = np.full((len(thresholds), 2), np.inf), 0.0, None
    for done, checkpoint in itertools.pairwise((0, *CHECKPOINTS)):
        lengths = {"episodes": checkpoint - done, "evaluation_episodes": FROZEN_EPISODES}
        run = lwr_jax.sweep(task, agent, seeds=1, first_seed=seed, settings=settings, start=run, **lengths)
        seconds += run.timing["training"]
        reached = run.evaluation.returns.mean() >= np.array(thresholds)
        passages[np.isinf(passages[:, 0]) & reached] = checkpoint, seconds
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
    passages = np.stack([first_passages(task, learner, seed, THRESHOLDS[task]) for seed in seeds], -1)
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
