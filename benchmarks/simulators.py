"""`sweep` on simulators that are not in JAX: its results, and its speed beside the bare simulator."""

import importlib.util
import time

import gymnasium
import numpy as np

import lwr_jax
from benchmarks.harness import Row, options, save, show

# The episodes of training. The last two need `pip install mujoco imageio`.
EPISODES = {"CartPole-v1": 60, "Reacher-v5": 50, "InvertedPendulum-v5": 100}


def speed(seeds: int = 64, episodes: int = 30) -> Row:
    lwr_jax.sweep("gymnasium:MountainCar-v0", "tiles", seeds=seeds, episodes=1, evaluation_episodes=0)
    vector = gymnasium.make_vec("MountainCar-v0", seeds, vectorization_mode="sync")
    actions = np.random.default_rng(0).integers(3, size=(100 * episodes, seeds))
    vector.reset(seed=0)
    began = time.perf_counter()
    for action in actions:
        vector.step(action)
    bare, began = actions.size / (time.perf_counter() - began), time.perf_counter()
    run = lwr_jax.sweep(
        "gymnasium:MountainCar-v0", "tiles", seeds=seeds, episodes=episodes, evaluation_episodes=0
    )
    ours = float(run.steps.sum() / (time.perf_counter() - began - run.timing["compile"]))
    return {"seeds": seeds, "tiles, steps/s": ours, "bare vector environment": bare, "ratio": ours / bare}


def untuned(name: str, first_seed: int, seeds: int = 8) -> Row:
    began = time.perf_counter()
    run = lwr_jax.sweep(
        f"gymnasium:{name}",
        seeds=seeds,
        first_seed=first_seed,
        episodes=EPISODES[name],
        evaluation_episodes=20,
    )
    returns = run.evaluation.returns[0].mean(-1)
    return {
        "environment": name,
        "episodes": EPISODES[name],
        "median return": float(np.median(returns)),
        "worst seed": float(returns.min()),
        "seconds": time.perf_counter() - began,
    }


def main() -> None:
    parser = options(__doc__)
    available = list(EPISODES)[: 3 if importlib.util.find_spec("mujoco") else 1]
    parser.add_argument("--only", nargs="*", choices=[*EPISODES, "speed"], default=["speed", *available])
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    tables = {
        "speed": [speed()] if "speed" in arguments.only else [],
        "the default agent": [
            untuned(name, arguments.first_seed) for name in arguments.only if name in EPISODES
        ],
    }
    for title, rows in tables.items():
        if rows:
            show(title, rows)
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
