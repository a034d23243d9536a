"""From what the user asked for to a checked request."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from lwr_jax.agents.base import Agent
from lwr_jax.config import Allowed
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError
from lwr_jax.presets import PRESETS, Preset
from lwr_jax.presets.control import CONTINUOUS_AGENTS, DISCRETE_AGENTS
from lwr_jax.sweeps.request import Request, encode
from lwr_jax.sweeps.settings import Setup, find, grid, unknown

DEFAULT_SEEDS, DEFAULT_EPISODES, DEFAULT_EVALUATION_EPISODES = 32, 500, 50
MAX_EPISODES = 10**9


class Plan(NamedTuple):
    request: Request
    setups: list[Setup]
    parents: list[int]  # for each setting, the setting of the earlier run that it goes on from


def preset_of(task: str | Environment) -> Preset:
    """A named task's preset. An object takes the agents and lengths of the first preset of its class."""
    if isinstance(task, Environment):
        alike = [preset for preset in PRESETS.values() if isinstance(task, type(preset.task))]
        alike.sort(key=lambda preset: preset.task != task)
        if alike:
            return alike[0]._replace(task=task)
        agents = DISCRETE_AGENTS if isinstance(task.spaces.actions, int) else CONTINUOUS_AGENTS
        return Preset(task, agents, DEFAULT_EPISODES, DEFAULT_EVALUATION_EPISODES)
    if not isinstance(task, str):
        raise UsageError(f"task must be a name or an instance of lwr_jax.envs.Environment; got {task!r}")
    if task not in PRESETS:
        raise unknown("task", task, PRESETS)
    return PRESETS[task]


def name_of(choice: str | Environment | Agent) -> str:
    return choice if isinstance(choice, str) else type(choice).__name__


def agent_of(preset: Preset, agent: str | Agent | None) -> tuple[str, Agent]:
    if agent is None:
        return next(iter(preset.agents.items()))
    if isinstance(agent, Agent):
        return name_of(agent), agent
    if not isinstance(agent, str):
        raise UsageError(f"agent must be a name or an instance of lwr_jax.agents.Agent; got {agent!r}")
    if agent not in preset.agents:
        raise unknown("agent", agent, preset.agents)
    return agent, preset.agents[agent]


def make_plan(
    task: str | Environment,
    agent: str | Agent | None = None,
    *,
    seeds: int | str | None = None,
    first_seed: int | str | None = None,
    episodes: int | str | None = None,
    settings: Mapping[str, Any] | None = None,
    evaluation_episodes: int | str | None = None,
    dtype: Any = None,
    start: Plan | None = None,
) -> Plan:
    preset = preset_of(task)
    given = {"seeds": seeds, "first_seed": first_seed, "dtype": None if dtype is None else _dtype_name(dtype)}
    if start is None:
        agent_name, learner = agent_of(preset, agent)
        origins: list[tuple[Setup, dict[str, Any]]] = [(Setup(task=preset.task, agent=learner), {})]
        fixed = {"seeds": DEFAULT_SEEDS, "first_seed": 0, "dtype": jax.dtypes.canonicalize_dtype(float).name}
        fixed |= {name: value for name, value in given.items() if value is not None}
    else:
        agent_name, fixed = start.request.agent, {name: getattr(start.request, name) for name in given}
        for name, value in (given | {"agent": agent and name_of(agent)}).items():
            if value is not None and str(value) != str(earlier := getattr(start.request, name)):
                raise UsageError(f"{name} must stay {earlier}, as in the run to go on from; got {value}")
        origins = _inherited(start, None if task == start.request.task else preset.task, agent)

    points = [
        (parent, setup, named | values)
        for parent, (origin, named) in enumerate(origins)
        for setup, values in grid(origin, {} if settings is None else settings)
    ]
    seed_count = Allowed(1, 2**31).convert("seeds", int, fixed["seeds"])
    request = Request(
        task=name_of(task),
        agent=agent_name,
        seeds=seed_count,
        first_seed=Allowed(0, 2**32 - seed_count).convert("first_seed", int, fixed["first_seed"]),
        episodes=episode_count("episodes", episodes, preset.episodes, 1),
        evaluation_episodes=episode_count(
            "evaluation_episodes", evaluation_episodes, preset.evaluation_episodes, 0
        ),
        dtype=str(fixed["dtype"]),
        start=start.request.digest if start else None,
        first_episode=start.request.first_episode + start.request.episodes if start else 0,
        settings=[named for _, _, named in points],
        setups=[encode(setup) for _, setup, _ in points],
    )
    return Plan(request, [setup for _, setup, _ in points], [parent for parent, _, _ in points])


def episode_count(name: str, value: int | str | None, default: int, least: int) -> int:
    return Allowed(least, MAX_EPISODES).convert(name, int, default if value is None else value)


def _inherited(
    start: Plan, task: Environment | None, agent: str | Agent | None
) -> list[tuple[Setup, dict[str, Any]]]:
    """The earlier run's settings, less those of a task or agent that is replaced."""
    replaced = {"task": task, "agent": agent if isinstance(agent, Agent) else None}
    replaced = {part: config for part, config in replaced.items() if config is not None}
    return [
        (old.replace(**replaced), {n: v for n, v in named.items() if find(old, n).path[0] not in replaced})
        for old, named in zip(start.setups, start.request.settings, strict=True)
    ]


def _dtype_name(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return Allowed(choices=("float32", "float64")).convert("dtype", str, name)
