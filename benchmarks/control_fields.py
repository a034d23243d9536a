"""Does adapting the fields help Sarsa(λ)? Each variant is paired with fixed fields, seed by seed."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

import lwr_jax
from benchmarks import harness
from lwr_jax.agents.values import AdaptiveModels
from lwr_jax.sweeps.statistics import interval

EPISODES = {"mountain-car": 500, "cartpole": 100, "acrobot": 300}
VARIANTS = {
    "fixed": {"reshape": False, "grow": False, "prune": False, "spare": 0},
    "own-error rule": {"grow": False, "prune": False, "spare": 0},
    "growth and pruning": {"reshape": False},
    "all three": {},
}


def measure(task: str, seeds: int, first_seed: int) -> Iterator[harness.Row]:
    def train(agent: Any, settings: dict[str, Any]) -> lwr_jax.Run:
        options = {"seeds": seeds, "first_seed": first_seed, "episodes": EPISODES[task]}
        return lwr_jax.sweep(task, agent, settings=settings, **options)

    def row(grid: str, variant: str, run: lwr_jax.Run, fixed: lwr_jax.Run) -> harness.Row:
        score, baseline = (each.evaluation.returns[0].mean(-1) for each in (run, fixed))
        ends = (run.state(seed).values for seed in range(seeds))
        units = [np.sum(getattr(end, "active", end.coefficients.shape[-1])) for end in ends]
        return {
            "task": task,
            "grid": grid,
            "fields": variant,
            "units at the end": f"{np.mean(units):.0f}",
            "frozen return": f"{score.mean():.1f}",
            "gain over fixed": ""
            if run is fixed
            else "{:+.1f} [{:+.1f}, {:+.1f}]".format(*interval(score - baseline)),
            "diverged": int(run.diverged.sum()),
        }

    coarse = {name: train("lwr", {"method": "adaptive", **settings}) for name, settings in VARIANTS.items()}
    for name, run in coarse.items():
        yield row("coarse", name, run, coarse["fixed"])
    tuned = train("lwr", {"method": "sarsa"})
    yield row("tuned", "fixed", tuned, tuned)
    sarsa: Any = tuned.agents[0]
    adaptive = AdaptiveModels(**dataclasses.asdict(sarsa.values), spare=sarsa.values.units // 2)
    yield row("tuned", "all three", train(sarsa.replace(values=adaptive), {}), tuned)


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--tasks", nargs="+", choices=EPISODES, default=list(EPISODES))
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=10000)
    arguments = parser.parse_args()
    rows = [row for task in arguments.tasks for row in measure(task, arguments.seeds, arguments.first_seed)]
    harness.show("Means over seeds, with 95% intervals", rows)
    harness.save({"fields": rows}, arguments.json)


if __name__ == "__main__":
    main()
