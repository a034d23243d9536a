"""How often the agents park: the three tasks, the controls, a garage that moves, and with less help."""

import itertools
from collections.abc import Iterator
from typing import Any

import lwr_jax
from benchmarks import harness
from benchmarks.user_tasks import ShuffledParking
from lwr_jax.agents import Agent
from lwr_jax.presets import untuned
from lwr_jax.sweeps.progress import Episode
from lwr_jax.sweeps.statistics import interval

# Every motion is a coin toss and the steering is all noise, so the training episodes are random driving.
RANDOM_ACTIONS = {"learning": False, "flip": 0.5, "final_exploration": 1.0, "steering_noise": 1.0}
MOVED_GARAGE, SCORED_EPISODES = 8.0, 300
PARTS = ["parking-fixed", "parking", "parking-any-heading", "controls", "untuned"]


def measure(agent: str, part: str, seeds: int, first_seed: int) -> Iterator[harness.Row]:
    """One row for each condition. All but random actions score frozen policies on fresh starts."""

    def train(task: str, **options: Any) -> lwr_jax.Run:
        return lwr_jax.sweep(task, agent, seeds=seeds, first_seed=first_seed, **options)

    def row(condition: str, run: lwr_jax.Run, episodes: Episode | None = None) -> harness.Row:
        steps, _, successes = (column[0] for column in episodes or run.evaluation)
        rates = successes.mean(-1)
        return {
            "agent": agent,
            "condition": condition,
            "parked": "{:.2%} [{:.2%}, {:.2%}]".format(*interval(rates)),
            "worst seed": float(rates.min()),
            "steps to park": float(steps[successes].mean()) if successes.any() else None,
            "diverged": int(run.diverged.sum()),
        }

    if part == "untuned":
        task = ShuffledParking()
        plain = untuned.agents_for(task.spaces)[agent]
        assert isinstance(plain, Agent)
        for name, shaping in (("shuffled distances", 1.0), ("and no shaping", 0.0)):
            options: dict[str, Any] = {"episodes": 3000, "settings": {"shaping": shaping}}
            yield row(name, lwr_jax.sweep(task, plain, seeds=seeds, first_seed=first_seed, **options))
    elif part == "controls":
        if agent == "tiles":
            return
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
    parser = harness.options(__doc__)
    parser.add_argument("--agents", nargs="+", default=["kfm", "kfm-paper", "tiles"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--first-seed", type=int, default=10000)
    arguments = parser.parse_args()
    conditions = itertools.product(arguments.agents, arguments.parts)
    rows = [row for each in conditions for row in measure(*each, arguments.seeds, arguments.first_seed)]
    harness.show("Share of starts parked, with its 95% interval", rows)
    harness.save({"parking": rows}, arguments.json)


if __name__ == "__main__":
    main()
