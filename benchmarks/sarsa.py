"""The LWR paper's agents through `sweep`, beside their NumPy references."""

import statistics
import time
from collections.abc import Callable

import jax
import numpy as np

import lwr_jax
from benchmarks.harness import Row
from benchmarks.replay import episode_draws
from lwr_jax.reference import sarsa

TASK = "mountain-car-paper"
REFERENCES: dict[str, Callable[[], sarsa.ActionValues]] = {
    "lwr-paper-fixed": lambda: sarsa.LocalModels(adapt=False),
    "lwr-paper": lambda: sarsa.LocalModels(adapt=True),
    "tabular": sarsa.Table,
}


def sweep_rate(agent: str, seeds: int, episodes: int) -> float:
    """Training steps a second of a whole call, with its evaluation in the time but not its compilation."""
    began = time.perf_counter()
    run = lwr_jax.sweep(TASK, agent, seeds=seeds, episodes=episodes)
    return float(run.steps.sum() / (time.perf_counter() - began - run.timing["compile"]))


def reference_rate(agent: str, episodes: int = 30) -> float:
    values, rng = REFERENCES[agent](), np.random.default_rng(0)
    draws, starts = iter(rng.random(2001 * episodes).tolist()), rng.uniform(-0.6, -0.4, episodes).tolist()
    began = time.perf_counter()
    return sum(sarsa.episode(values, start, draws) for start in starts) / (time.perf_counter() - began)


def agrees(agent: str, episodes: int = 12) -> bool:
    """Whether a float64 sweep and the reference, given the same draws, take the same steps and values."""
    # A table's exact ties survive a fused multiply-add only if α multiplies exactly.
    alpha = 0.125 if agent == "tabular" else 0.05
    run = lwr_jax.sweep(
        TASK,
        agent,
        seeds=1,
        episodes=episodes,
        settings={"alpha": alpha},
        dtype="float64",
        evaluation_episodes=0,
    )
    reference, values, state = REFERENCES[agent](), run.agents[0].values, run.state().values
    reference.alpha = alpha
    with jax.enable_x64(True):
        draws = episode_draws(run.tasks[0], run.agents[0], 0, episodes)
        steps = [sarsa.episode(reference, float(start.position), iter(noise)) for start, noise in draws]
        ours = values.values(state, values.encode(state, np.array([-0.5, 0.01])))
    same_values = np.allclose(ours, reference.read(-0.5, 0.01)[0], rtol=1e-9, atol=1e-9)
    return steps == run.steps[0, 0].tolist() and bool(same_values)


def compare(agent: str, seeds: int, episodes: int = 500, repeats: int = 3) -> Row:
    """The two sides take turns, so that a change in the machine's speed reaches both."""
    compiling = lwr_jax.sweep(TASK, agent, seeds=seeds, episodes=1).timing["compile"]
    pairs = [(sweep_rate(agent, seeds, episodes), reference_rate(agent)) for _ in range(repeats)]
    ours, reference = map(statistics.median, zip(*pairs, strict=True))
    row = {
        "agent": agent,
        "seeds": seeds,
        "steps/s": ours,
        "reference": reference,
        "× reference": ours / reference,
    }
    return row | {"compile s": compiling}
