"""Pictures and notes for a run on a parking task."""

from pathlib import Path

import jax
import numpy as np

from lwr_jax.agents.kfm.base import KfmActorCritic
from lwr_jax.envs.parking import Parking
from lwr_jax.sweeps.rollout import Rollout, rollout
from lwr_jax.sweeps.run import Run
from lwr_jax.sweeps.training import INITIAL_STREAM, stream_key

STARTS = 4


def applies(run: Run) -> bool:
    return isinstance(run.tasks[0], Parking)


def notes(run: Run) -> list[str]:
    """How much of the map is used, and a warning if it ran out."""
    lines, seeds = [], len(run.seeds)
    for setting, agent in enumerate(run.agents):
        if isinstance(agent, KfmActorCritic):
            states = (run.state(seed, setting) for seed in range(seeds))
            fixed, lost = np.array([(state.memory.fixed.sum(), state.turned_away) for state in states]).T
            neurons = agent.memory.rows * agent.memory.columns
            name = f"The map with {run.settings[setting]}" if len(run.agents) > 1 else "The map"
            if (full := fixed == neurons).any():
                lines.append(
                    f"{name} is full in {full.sum()} of {seeds} seeds, and turned away "
                    f"{lost.sum():,} patterns. Raise rows or columns."
                )
            elif len(run.agents) == 1:
                lines.append(f"{name} has {fixed.mean():,.0f} of its {neurons:,} neurons fixed, on average.")
    return lines


def draw(run: Run, folder: Path) -> list[Path]:
    """Paths before and after learning, one parking as a GIF, and the map: first setting, median seed."""
    from lwr_jax.plots import kohonen_map, parking  # Matplotlib is loaded only to draw.

    task, agent, seed = run.tasks[0], run.agents[0], _median_seed(run)
    assert isinstance(task, Parking)
    trained, varied = run.state(seed), task.spread_x or task.spread_y or task.spread_heading
    with jax.enable_x64(run.request.dtype == "float64"):
        untrained = jax.jit(lambda key: agent.init(key, task.spaces))(
            stream_key(run.seeds[seed], INITIAL_STREAM)
        )
    keys = jax.random.split(jax.random.key(0), STARTS if varied else 1)
    before, after = ([rollout(task, agent, state, key) for key in keys] for state in (untrained, trained))

    files = [folder / "parking-paths.png", folder / "parking.gif"]
    paths = dict([_titled("Before learning", before), _titled("After learning", after)])
    parking.paths_figure(task.garage_x, paths).savefig(files[0])
    ending = "parked" if after[0].success else "not parked"
    parking.save_animation(after[0].states.pose, task.garage_x, ending, files[1])
    if isinstance(agent, KfmActorCritic):
        shape = (agent.memory.rows, agent.memory.columns)
        weights = np.reshape(trained.memory.weights, (-1, *shape))
        components = {name: weights[index] for name, index in agent.pictured.items()}
        files.append(folder / "parking-map.png")
        kohonen_map.map_figure(np.reshape(trained.memory.plasticity, shape), components).savefig(files[-1])
    return files


def _median_seed(run: Run) -> int:
    returns = run.evaluation.returns if run.evaluation.returns.size else run.returns
    return int(np.argsort(returns[0].sum(-1))[len(run.seeds) // 2])


def _titled(name: str, episodes: list[Rollout]) -> tuple[str, list[np.ndarray]]:
    parked = sum(episode.success for episode in episodes)
    return f"{name}: {parked} of {len(episodes)} parked", [episode.states.pose for episode in episodes]
