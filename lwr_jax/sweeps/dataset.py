"""A run's arrays with labelled axes."""

from typing import Any

import numpy as np

from lwr_jax.errors import UsageError
from lwr_jax.sweeps.engine.arrays import Arrays, within
from lwr_jax.sweeps.request import Request

# For each phase, the prefix of its variables and the name of their last dimension.
PHASES = {
    "training": ("", "episode"),
    "evaluation": ("evaluation_", "evaluation_episode"),
    "curve": ("curve_", "checkpoint"),
}


def dataset(request: Request, columns: Arrays) -> Any:
    """An `xarray.Dataset` of `columns` [setting, seed, ...], which are named as in the run folder."""
    try:
        import xarray
    except ImportError as error:
        raise UsageError(f"to_xarray needs the xarray extra, lwr-jax[xarray]: {error}") from error
    coordinates: dict[str, Any] = {
        "setting": np.arange(len(request.setups)),
        "seed": np.array(request.seed_numbers),
        "episode": request.first_episode + 1 + np.arange(request.episodes),
        "evaluation_episode": 1 + np.arange(request.evaluation_episodes),
        "checkpoint": np.array(request.checkpoints, int),
    }
    variables: dict[str, Any] = {
        name: (("setting", "seed"), columns[name]) for name in ("diverged", "outside")
    }

    def free(name: str, qualifier: str) -> str:
        return f"{qualifier}.{name}" if name in variables or name in coordinates else name

    for phase, (prefix, dimension) in PHASES.items():
        for name, column in within(columns, phase).items() if len(coordinates[dimension]) else ():
            variables[free(prefix + name.removeprefix("metrics."), "metrics")] = (
                ("setting", "seed", dimension),
                column,
            )
    for name in dict.fromkeys(name for values in request.settings for name in values):
        coordinates[free(name, "setting")] = ("setting", [values.get(name) for values in request.settings])
    used = {name: value for name, value in coordinates.items() if len(value)}
    return xarray.Dataset(variables, used, {"task": request.task, "agent": request.agent})
