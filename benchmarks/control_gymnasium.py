"""The default agents' frozen policies in real Gymnasium, and how long their sweeps take. Needs gymnasium."""

import time
from collections.abc import Callable

import gymnasium
import numpy as np

import lwr_jax
from benchmarks import harness
from lwr_jax.sweeps.statistics import interval

# Gymnasium's name, the numbers of training episodes to score (None is the default), and starts a seed.
TASKS: dict[str, tuple[str, tuple[int | None, ...], int]] = {
    "mountain-car": ("MountainCar-v0", (10, 37, 75, None), 100),
    "cartpole": ("CartPole-v1", (None,), 20),
    "acrobot": ("Acrobot-v1", (None,), 100),
    "pendulum": ("Pendulum-v1", (None,), 50),
    "mountain-car-continuous": ("MountainCarContinuous-v0", (None,), 20),
}


def mean_return(policy: Callable[[np.ndarray], np.ndarray], worlds: list[gymnasium.Env], seed: int) -> float:
    """One episode in each of `worlds`, stepped together so that the policy is called on a batch."""
    observations = np.stack([world.reset(seed=seed * len(worlds) + i)[0] for i, world in enumerate(worlds)])
    running, total = set(range(len(worlds))), 0.0
    while running:
        actions = policy(observations)
        for i in sorted(running):
            observations[i], reward, terminated, truncated, _ = worlds[i].step(actions[i])
            total += float(reward)
            if terminated or truncated:
                running.remove(i)
    return total / len(worlds)


def measure(task: str, episodes: int | None, seeds: int, first_seed: int) -> harness.Row:
    name, _, starts = TASKS[task]
    began, began_cpu = time.perf_counter(), time.process_time()
    run = lwr_jax.sweep(task, seeds=seeds, first_seed=first_seed, episodes=episodes)
    times = {"sweep seconds": time.perf_counter() - began, "CPU seconds": time.process_time() - began_cpu}
    worlds = [gymnasium.make(name) for _ in range(starts)]
    returns = [mean_return(run.policy(i), worlds, int(seed)) for i, seed in enumerate(run.seeds)]
    row = {"task": task, "episodes": run.steps.shape[-1], "median return": str(interval(returns, "median"))}
    return row | {"worst seed": f"{min(returns):.1f}"} | times


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=10000)
    arguments = parser.parse_args()
    rows = [
        measure(task, episodes, arguments.seeds, arguments.first_seed)
        for task in arguments.tasks
        for episodes in TASKS[task][1]
    ]
    harness.show("Each seed's mean return in Gymnasium; a task's first sweep includes compiling", rows)
    harness.save({"gymnasium": rows}, arguments.json)


if __name__ == "__main__":
    main()
