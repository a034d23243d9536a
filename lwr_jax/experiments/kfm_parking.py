"""Ikeya and Osana, section 3: parking. The paper gives pictures and no numbers."""

import numpy as np
from matplotlib.figure import Figure

from lwr_jax.experiments.findings import Finding, Measurement, claim
from lwr_jax.experiments.study import Study
from lwr_jax.plots.curves import draw_groups
from lwr_jax.plots.scenes import paths_figure
from lwr_jax.plots.style import panels
from lwr_jax.reporting.scenes import takes
from lwr_jax.sweeps.progress import Episode
from lwr_jax.sweeps.statistics import interval

AGENTS, NEW_GARAGE = ("kfm-paper", "kfm"), 8.0
SUCCESS = "share of fresh starts parked"


def _success(episodes: Episode) -> np.ndarray:
    return episodes.successes[0].mean(-1)


def _measurements(successes: dict[str, np.ndarray]) -> list[Measurement]:
    return [Measurement(f"success, {name}", None, interval(values)) for name, values in successes.items()]


def _by_agent(successes: dict[str, dict[str, np.ndarray]]) -> tuple[dict[str, np.ndarray], Figure]:
    figure, (panel,) = panels(size=(7.2, 4.2))
    draw_groups(panel, successes, "condition", SUCCESS)
    return {f"{agent}, {name}": s for agent, group in successes.items() for name, s in group.items()}, figure


def paths(study: Study) -> Finding:
    """Fig. 2: paths before and after learning."""
    runs = {
        "before learning": study.run("parking", "kfm-paper", learning=False),
        "after learning": study.run("parking", "kfm-paper"),
    }
    before, after = successes = [_success(run.evaluation) for run in runs.values()]
    typical = runs["after learning"].median_seed()
    scenes = {
        title.capitalize(): [take.scene for take in takes(run, run.state(typical))]
        for title, run in runs.items()
    }
    numbers = dict(zip(runs, successes, strict=True))
    return Finding(
        "KFM Fig. 2: paths before and after learning",
        "Frozen `kfm-paper` policies on `parking`. The picture shows the seed of median return.",
        _measurements(numbers),
        [claim("The actor-critic learns to park.", "success, after − before", after - before, low=0.5)],
        paths_figure(scenes),
        numbers,
    )


def winners(study: Study) -> Finding:
    """Recall from one winner against several."""
    successes = {
        agent: {
            "single winner": _success(study.run("parking", agent, single_winner=True).evaluation),
            "multiple winners": _success(study.run("parking", agent).evaluation),
        }
        for agent in AGENTS
    }
    single, multiple = successes["kfm-paper"].values()
    numbers, figure = _by_agent(successes)
    text = "Multiple winners generalise better to states never learnt."
    return Finding(
        "Single against multiple winners",
        "Each is trained and scored with its own recall. The claim is judged on `kfm-paper`.",
        _measurements(numbers),
        [claim(text, "success, multiple − single", multiple - single, low=0)],
        figure,
        numbers,
    )


def moved_garage(study: Study) -> Finding:
    """Going on learning after the garage has moved."""
    successes = {}
    for agent in AGENTS:
        first = study.run("parking", agent)
        second = study.run("parking", agent, start=first, garage_x=NEW_GARAGE)
        successes[agent] = {
            "old garage before": _success(first.evaluation),
            "new garage before": _success(first.evaluate(settings={"garage_x": NEW_GARAGE})),
            "old garage after": _success(second.evaluate(settings={"garage_x": 0.0})),
            "new garage after": _success(second.evaluation),
        }
    old_before, new_before, old_after, new_after = successes["kfm-paper"].values()
    numbers, figure = _by_agent(successes)
    return Finding(
        "Additional learning: the garage moves",
        f"Training goes on with the garage moved {NEW_GARAGE:g} m, and never returns to the old one. This is "
        "the paper's motive, which it does not test. The claims are judged on `kfm-paper`.",
        _measurements(numbers),
        [
            claim("It learns a changed task.", "new garage, after − before", new_after - new_before, low=0),
            claim(
                "It keeps what it had learnt.",
                "old garage, after − before",
                old_after - old_before,
                low=-0.05,
            ),
        ],
        figure,
        numbers,
    )
