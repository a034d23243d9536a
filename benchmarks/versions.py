"""The same work on one core under several Pythons, each with its own JAX, taking turns in one run."""

import json
import statistics
import subprocess
from collections.abc import Callable
from typing import Any

from benchmarks.harness import Row, options, save, seconds, show, use_cores

SWEEPS = {
    "lwr-paper-fixed": ("mountain-car-paper", 32, 500),
    "lwr-paper": ("mountain-car-paper", 16, 500),
    "tabular": ("mountain-car-paper", 32, 500),
    "tiles": ("mountain-car", 16, 500),
    "lwr": ("mountain-car", 2, 200),
    "kfm": ("parking", 8, 4000),
    "kfm-paper": ("parking", 4, 500),
}
ROWS = 100_000


def rates() -> Row:
    """Steps or samples a second of each agent and learner, without compilation."""
    import jax

    import lwr_jax
    from lwr_jax import lwr
    from lwr_jax.lwr import cross

    def rate(work: Callable[[], Any]) -> float:
        return float(work() / seconds(work, 3))

    def sweep(agent: str, task: str, seeds: int, episodes: int) -> float:
        return rate(
            lambda: lwr_jax.sweep(
                task, agent, seeds=seeds, episodes=episodes, evaluation_episodes=0
            ).steps.sum()
        )

    def fit(config: Any, state: Any) -> float:
        return rate(lambda: len(jax.block_until_ready(lwr.fit(config, state, *samples))[1].prediction))

    samples, paper, adaptive = cross.samples(jax.random.key(0), ROWS), lwr.Config(), lwr.Adaptive()
    return (
        {"jax": jax.__version__}
        | {agent: sweep(agent, *size) for agent, size in SWEEPS.items()}
        | {
            "lwr.fit, the paper's": fit(paper, lwr.init(jax.random.key(0), paper, cross.LOW, cross.HIGH)),
            "lwr.fit, adaptive": fit(adaptive, lwr.empty(adaptive, 2)),
        }
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON", help="each is compared with the first")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    use_cores(1)
    script = "import json; from benchmarks.versions import rates; print(json.dumps(rates()))"
    turns = [
        [json.loads(subprocess.check_output([python, "-c", script])) for python in arguments.pythons]
        for _ in range(arguments.repeats)
    ]
    rows = []
    for work in list(turns[0][0])[1:]:
        medians = {
            own[0]["jax"]: statistics.median(turn[work] for turn in own) for own in zip(*turns, strict=True)
        }
        first, *others = medians
        rows.append(
            {"work": work}
            | medians
            | {f"{name} / {first}": medians[name] / medians[first] for name in others}
        )
    show("Steps or samples a second on one core, by the version of JAX", rows)
    save({"versions": rows}, arguments.json)


if __name__ == "__main__":
    main()
