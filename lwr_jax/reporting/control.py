"""Pictures of a trained agent on Mountain Car and the other control tasks."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jax import Array

from lwr_jax.agents import Agent, Coordinates, PlanningActorCritic, Sarsa
from lwr_jax.agents.planning.base import PlanningAgent
from lwr_jax.agents.selector import Selector
from lwr_jax.agents.values.local_models import LocalValues
from lwr_jax.envs import Acrobot, CartPole, MountainCar, MountainCarContinuous, Pendulum
from lwr_jax.sweeps.rollout import rollout
from lwr_jax.sweeps.run import Run

if TYPE_CHECKING:
    from lwr_jax.plots.control import Portrait

RESOLUTION, EPISODES = 81, 5


class View(NamedTuple):
    """The plane through a task's states that is drawn. Other coordinates are held at their middle."""

    angles: int
    axes: list[int]
    labels: tuple[str, str]
    actions: tuple[str, ...]


VIEWS = {
    MountainCar: View(0, [0, 1], ("position", "velocity"), ("left", "coast", "right")),
    MountainCarContinuous: View(0, [0, 1], ("position", "velocity"), ("throttle",)),
    Pendulum: View(1, [0, 1], ("angle from upright (rad)", "angular speed (rad/s)"), ("torque",)),
    CartPole: View(0, [2, 3], ("pole angle (rad)", "angular speed (rad/s)"), ("left", "right")),
    Acrobot: View(2, [1, 3], ("elbow angle (rad)", "elbow speed (rad/s)"), ("−1", "0", "+1")),
}


def applies(run: Run) -> bool:
    return type(run.tasks[0]) in VIEWS and not run.diverged[0].all()


def draw(run: Run, folder: Path) -> list[Path]:
    """Values, policy, receptive fields and trajectories: first setting, median seed."""
    from lwr_jax.plots.control import portrait_figure  # Matplotlib is loaded only to draw.

    returns = run.evaluation.returns if run.evaluation.returns.size else run.returns
    sound = np.flatnonzero(~run.diverged[0])
    seed = int(sound[np.argsort(returns[0, sound].sum(-1))[len(sound) // 2]])
    episodes = run.request.first_episode + run.request.episodes
    title = f"{run.request.agent} on {run.request.task}: seed {run.seeds[seed]} after {episodes:,} episodes"
    portrait_figure(portrait(run, seed), title).savefig(file := folder / "policy.png")
    return [file]


def portrait(run: Run, seed: int = 0, setting: int = 0) -> "Portrait":
    """The arrays that `lwr_jax.plots.control` draws. Where each action has fields, they are the last's."""
    from lwr_jax.plots.control import Plane, Portrait

    task, agent, state = run.tasks[setting], run.agents[setting], run.state(seed, setting)
    agent = agent.method if isinstance(agent, Selector) else agent
    view = VIEWS[type(task)]
    own = getattr(agent, "coordinates", Coordinates())
    coordinates = own if own.angles == view.angles else Coordinates(angles=view.angles)
    low, high = np.array(coordinates.box(task.spaces.observations))
    plane = Plane(*(np.linspace(low[i], high[i], RESOLUTION) for i in view.axes), *view.labels)  # type: ignore[call-arg, arg-type]
    points = np.tile((low + high) / 2, (RESOLUTION, RESOLUTION, 1))
    points[..., view.axes] = np.stack(np.meshgrid(plane.x, plane.y), -1)

    def look(state: Any, point: Array) -> tuple[Array | None, Array]:
        observation = coordinates.observation(point)
        return _value(agent, state, observation), agent.greedy(state, observation).reshape(())

    with jax.enable_x64(run.request.dtype == "float64"):
        # One row at a time bounds the memory, however many units there are.
        rows = jax.jit(lambda state, points: jax.lax.map(jax.vmap(lambda point: look(state, point)), points))
        values, actions = jax.device_get(rows(state, points))
        fields = _fields(agent, state) if own == coordinates else None
    read = jax.jit(jax.vmap(coordinates.read))
    episodes = [rollout(task, agent, state, key) for key in jax.random.split(jax.random.key(0), EPISODES)]
    visited = np.asarray(read(np.concatenate([episode.observations for episode in episodes])))[:, view.axes]
    paths = np.split(visited, np.cumsum([len(episode.observations) for episode in episodes[:-1]]))
    shadows = fields and (fields[0], *_shadows(*fields[1:], view.axes))
    return Portrait(plane, values, actions, view.actions, shadows, paths)


def _value(agent: Agent, state: Any, observation: Array) -> Array | None:
    if isinstance(agent, PlanningAgent):
        return agent.action_values(state, agent.locate(state, observation)).max()
    if isinstance(agent, Sarsa):
        point = getattr(agent, "coordinates", Coordinates()).read(observation)
        return agent.values.values(state.values, agent.values.encode(state.values, point)).max()
    return None


def _fields(agent: Agent, state: Any) -> tuple[str, np.ndarray, np.ndarray] | None:
    """What the units model, their centres [coordinate, unit] and metrics [coordinate, coordinate, unit]."""
    if isinstance(agent, PlanningAgent):
        name, regression, fit = "the dynamics model", agent.model.dynamics, state.experience.fit
        if isinstance(agent, PlanningActorCritic):
            name, regression, fit = "the actor", agent.actor, state.actor.fit
        low, extent = np.asarray(state.low), np.asarray(state.high - state.low)
        metric = np.diag((regression.deviation(len(extent)) * extent) ** -2.0)[..., None]
        centers = low[:, None] + extent[:, None] * np.asarray(fit.centers)
        return name, centers, np.repeat(metric, centers.shape[1], -1)
    if isinstance(agent, Sarsa) and isinstance(agent.values, LocalValues):
        centers, metric = np.asarray(state.values.fields.centers), np.asarray(state.values.fields.metric)
        if centers.ndim == 3:
            return "the last action's values", centers[-1], metric[-1]
        active = np.asarray(getattr(state.values, "active", np.ones(centers.shape[1], bool)))
        return "the values", centers[:, active], metric[..., active]
    return None


def _shadows(centers: np.ndarray, metric: np.ndarray, axes: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The fields' projections on a plane, each distinct one once."""
    covariance = np.linalg.inv(np.moveaxis(metric, -1, 0).astype(float))[:, axes][:, :, axes]
    _, distinct = np.unique(np.c_[centers[axes].T, covariance.reshape(-1, 4)], axis=0, return_index=True)
    return centers[axes][:, distinct], np.moveaxis(np.linalg.inv(covariance[distinct]), 0, -1)
