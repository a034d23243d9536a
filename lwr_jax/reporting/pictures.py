"""The pictures of a run's typical agent: whatever its task and the agent say they can show."""

import re
from pathlib import Path

from lwr_jax.plots.control import portrait_figure
from lwr_jax.plots.kohonen_map import map_figure
from lwr_jax.plots.scenes import paths_figure, save_animation
from lwr_jax.reporting.control import portrait
from lwr_jax.reporting.scenes import Take, takes, untrained_state
from lwr_jax.sweeps.run import Run


def draw_agent(run: Run, folder: Path, suffix: str = "png") -> list[Path]:
    """Draw the first setting's median seed into `folder`, as `png`, `pdf` or `svg`. Returns the files."""
    if run.diverged[0].all():
        return []
    seed, prefix, figures, animations = run.median_seed(), "", {}, []
    state, episodes = run.state(seed), run.request.first_episode + run.request.episodes
    if run.tasks[0].report_view():
        agent = run.design.points[0].agent
        title = f"{agent} on {run.request.task}: seed {run.seeds[seed]} after {episodes:,} episodes"
        figures["policy"] = portrait_figure(portrait(run, seed), title)
    if after := takes(run, state):
        scene, success = after[0]
        name = re.sub(r"[^\w-]", "-", scene.name)
        groups = [
            _titled("Before learning", takes(run, untrained_state(run, seed))),
            _titled("After learning", after),
        ]
        figures[f"{name}-paths"], prefix = paths_figure(dict(groups)), f"{name}-"
        animations.append(folder / f"{name}.gif")
        save_animation(scene, "not " * (not success) + scene.success, animations[0])
    if neurons := run.agents[0].neuron_map(state):
        figures[f"{prefix}map"] = map_figure(*neurons)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.{suffix}")
    return [folder / f"{name}.{suffix}" for name in figures] + animations


def _titled(name: str, group: list[Take]) -> tuple[str, list]:
    count = f"{sum(take.success for take in group)} of {len(group)} {group[0].scene.success}"
    return f"{name}: {count}", [take.scene for take in group]
