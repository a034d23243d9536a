"""How often the KFM agents park: the three tasks, the controls, and a garage that moves."""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lwr_jax
from lwr_jax.sweeps.statistics import interval
from lwr_jax.sweeps.training import Episode

# Every motion is a coin toss and the steering is all noise, so the training episodes are random driving.
RANDOM_ACTIONS = {"learning": False, "flip": 0.5, "final_exploration": 1.0, "steering_noise": 1.0}
MOVED_GARAGE, SCORED_EPISODES = 8.0, 300
PARTS = ["parking-fixed", "parking", "parking-any-heading", "controls"]


def measure(agent: str, part: str, seeds: int, first_seed: int) -> Iterator[dict[str, Any]]:
    """One row for each condition. All but random actions score frozen policies on fresh starts."""

    def train(task: str, **options: Any) -> lwr_jax.Run:
        return lwr_jax.sweep(task, agent, seeds=seeds, first_seed=first_seed, **options)

    def row(condition: str, run: lwr_jax.Run, episodes: Episode | None = None) -> dict[str, Any]:
        steps, _, successes = (column[0] for column in episodes or run.evaluation)
        rates = successes.mean(-1)
        return {
            "agent": agent,
            "condition": condition,
            "success": [float(value) for value in interval(rates)],
            "worst_seed": float(rates.min()),
            "steps_to_park": float(steps[successes].mean()) if successes.any() else None,
            "diverged": int(run.diverged.sum()),
        }

    if part == "controls":
        yield row("single winner", train("parking", settings={"single_winner": True}))
        yield row("learning off", train("parking", episodes=1, settings={"learning": False}))
        random = train("parking", episodes=SCORED_EPISODES, evaluation_episodes=0, settings=RANDOM_ACTIONS)
        yield row("random actions", random, Episode(random.steps, random.returns, random.successes))
    else:
        yield row(part, trained := train(part))
    if part == "parking":
        yield row("new garage, before", trained, trained.evaluate(settings={"garage_x": MOVED_GARAGE}))
        moved = lwr_jax.sweep("parking", agent, start=trained, settings={"garage_x": MOVED_GARAGE})
        yield row("new garage, after", moved)
        yield row("old garage, after", moved, moved.evaluate(settings={"garage_x": 0.0}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", default=["kfm", "kfm-paper"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=10000)
    parser.add_argument("--json", type=Path, help="also write the rows to this file")
    arguments = parser.parse_args()
    print(f"{'agent':11}{'condition':21}{'parked [95% interval]':29}{'worst seed':>10}{'steps':>7}  diverged")
    rows = []
    for agent, part in itertools.product(arguments.agents, arguments.parts):
        for row in measure(agent, part, arguments.seeds, arguments.first_seed):
            rows.append(row)
            success = "{:.2%} [{:.2%}, {:.2%}]".format(*row["success"])
            steps = f"{row['steps_to_park']:.1f}" if row["steps_to_park"] else "-"
            line = f"{agent:11}{row['condition']:21}{success:29}{row['worst_seed']:10.1%}{steps:>7}"
            print(f"{line}  {row['diverged']}", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
