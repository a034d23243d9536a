"""What a trained agent values and does over a line or a plane of its task's states."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lwr_jax.agents.coordinates import Coordinates
from lwr_jax.agents.views import ReceptiveFields
from lwr_jax.errors import UsageError
from lwr_jax.plots.control import Plane, Portrait
from lwr_jax.sweeps.rollout import rollouts
from lwr_jax.sweeps.run import Run

RESOLUTION, EPISODES = 81, 5


def portrait(run: Run, seed: int = 0, setting: int = 0) -> Portrait:
    """The arrays that `lwr_jax.plots.control` draws, over the task's `report_view`.

    Args:
        run: a run whose classes are at hand.
        seed, setting: indices along those axes.
    """
    task, agent, state = run.tasks[setting], run.agents[setting], run.state(seed, setting)
    if not (view := task.report_view()):
        raise UsageError(f"{run.request.task} has no view to draw values and policy over")
    coordinates, axes = Coordinates(angles=view.angles), list(view.axes)
    episodes = rollouts(task, agent, state, jax.random.split(jax.random.key(0), EPISODES))
    visited = np.asarray(
        jax.jit(jax.vmap(coordinates.read))(np.concatenate([e.observations for e in episodes]))
    )
    low, high = _extent(np.array(coordinates.box(task.spaces.observations)), visited)
    ticks = [np.linspace(low[axis], high[axis], RESOLUTION) for axis in axes]
    points = np.tile((low + high) / 2, (RESOLUTION ** (len(axes) - 1), RESOLUTION, 1))
    points[..., axes] = np.stack(np.meshgrid(*ticks), -1)

    def look(state: Any, point: Array) -> tuple[Array | None, Array]:
        observation = coordinates.observation(point)
        return agent.state_value(state, observation), jnp.ravel(agent.greedy(state, observation))[0]

    with jax.enable_x64(run.request.dtype == "float64"):
        # One row at a time bounds the memory, however many units there are.
        rows = jax.jit(lambda state, points: jax.lax.map(jax.vmap(lambda point: look(state, point)), points))
        values, actions = jax.device_get(rows(state, points))
    paths = np.split(visited[:, axes], np.cumsum([len(episode.observations) for episode in episodes[:-1]]))
    if len(axes) == 1:
        plane = Plane(ticks[0], np.array([0, max(map(len, paths))]), view.labels[0], "step")
        return Portrait(
            plane, values, actions, view.actions, None, [np.c_[p, np.arange(len(p))] for p in paths]
        )
    fields = agent.receptive_fields(state)
    projected = _projected(fields, axes) if fields and fields.angles == view.angles else None
    return Portrait(
        Plane(ticks[0], ticks[1], *view.labels[:2]), values, actions, view.actions, projected, paths
    )


def _extent(box: np.ndarray, visited: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of `box` [2, coordinate], with those of what was `visited` where it has none."""
    seen = np.where(np.isfinite(visited), visited, 0)
    low, high = np.where(np.isfinite(box), box, [seen.min(0), seen.max(0)])
    return low - (high <= low), np.maximum(high, low) + (high <= low)


def _projected(fields: ReceptiveFields, axes: list[int]) -> tuple[str, np.ndarray, np.ndarray]:
    """The fields' projections on a plane, each distinct one once."""
    covariance = np.linalg.pinv(np.moveaxis(fields.metric, -1, 0).astype(float))[:, axes][:, :, axes]
    centers = fields.centers[axes]
    _, distinct = np.unique(np.c_[centers.T, covariance.reshape(-1, 4)], axis=0, return_index=True)
    return fields.name, centers[:, distinct], np.moveaxis(np.linalg.pinv(covariance[distinct]), 0, -1)
