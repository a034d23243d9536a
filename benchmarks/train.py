"""`lwr_jax.train` under `jit(vmap(...))` beside `sweep`, and a random search beside plain seeds."""

import statistics

import jax
import numpy as np

import lwr_jax
from benchmarks.harness import Row, options, save, seconds, show, use_cores

CASES = [
    ("mountain-car-paper", "lwr-paper-fixed", 16, 300),
    ("mountain-car-paper", "lwr-paper", 16, 200),
    ("mountain-car-paper", "tabular", 16, 200),
    ("mountain-car", "tiles", 8, 300),
    ("mountain-car", "lwr", 4, 200),
    ("parking", "kfm", 4, 2000),
]


def against_sweep(task: str, agent: str, seeds: int, episodes: int) -> Row:
    keys = jax.vmap(jax.random.key)(np.arange(seeds))
    train = jax.jit(jax.vmap(lambda key: lwr_jax.train(task, agent, key, episodes)[1]))

    def sweep() -> lwr_jax.Run:
        return lwr_jax.sweep(task, agent, seeds=seeds, episodes=episodes, evaluation_episodes=0)

    ours, theirs = np.asarray(train(keys).steps), sweep().steps[0]
    rates = (
        ours.sum() / seconds(lambda: jax.block_until_ready(train(keys)), 3),
        theirs.sum() / seconds(sweep, 3),
    )
    return {
        "task": task,
        "agent": agent,
        "train, steps/s": float(rates[0]),
        "sweep, steps/s": float(rates[1]),
        "ratio": float(rates[0] / rates[1]),
        "mean steps, train / sweep": float(ours.mean() / theirs.mean()),
    }


def random_search(points: int = 100, repeats: int = 5) -> Row:
    """The points stay near the default, so that both sides take about as many steps."""
    rng, car = np.random.default_rng(0), ("mountain-car-paper", "lwr-paper-fixed")
    settings = [{"alpha": rng.uniform(0.045, 0.055), "epsilon": rng.uniform(0, 0.02)} for _ in range(points)]
    lwr_jax.sweep(*car, seeds=1, episodes=1)
    ratios = [
        seconds(lambda: lwr_jax.sweep(*car, seeds=1, settings=settings))
        / seconds(lambda: lwr_jax.sweep(*car, seeds=points))
        for _ in range(repeats)
    ]
    return {"points": points, "time over as many seeds": statistics.median(ratios)}


def main() -> None:
    arguments = options(__doc__).parse_args()
    use_cores(1)
    tables = {"train": [against_sweep(*case) for case in CASES], "random search": [random_search()]}
    for title, rows in tables.items():
        show(f"{title}, on one core", rows)
    save(tables, arguments.json)


if __name__ == "__main__":
    main()
