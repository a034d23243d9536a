"""From what the user asked for to a checked design: a request, and the setups that it describes."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from lwr_jax.agents.base import Agent
from lwr_jax.config import Allowed
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError
from lwr_jax.sweeps.encoding import encode
from lwr_jax.sweeps.points import AGENT, Point, agent_name, recorded_point
from lwr_jax.sweeps.preset import Preset
from lwr_jax.sweeps.request import Request
from lwr_jax.sweeps.settings import MAX_SETTINGS, Setup, combinations

DEFAULT_SEEDS, MAX_EPISODES = 32, 10**9

Agents = str | Agent | Sequence[str | Agent] | None
Settings = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None


class Design(NamedTuple):
    """A sweep that is ready to run."""

    request: Request
    points: list[Point]
    by_name: tuple[str, ...] = ()  # which of "task" and "agent" were not given as objects

    @property
    def setups(self) -> list[Setup]:
        """The task and agent of each setting."""
        return [point.setup for point in self.points]


def make_design(
    preset: Preset,
    task: str | Environment,
    agent: Agents = None,
    *,
    seeds: int | str | None = None,
    first_seed: int | str | None = None,
    episodes: int | str | None = None,
    settings: Settings = None,
    evaluation_episodes: int | str | None = None,
    evaluate_every: int | str | None = None,
    dtype: Any = None,
    start: Design | None = None,
) -> Design:
    """Check the arguments of `sweep`, which may be text, and expand them. `preset` is that of `task`."""
    agents = _agents(agent)
    name = ",".join(_names(preset, agents))
    given = {"seeds": seeds, "first_seed": first_seed, "dtype": None if dtype is None else _dtype_name(dtype)}
    if start is None:
        fixed = {"seeds": DEFAULT_SEEDS, "first_seed": 0, "dtype": jax.dtypes.canonicalize_dtype(float).name}
        fixed |= {key: value for key, value in given.items() if value is not None}
        origins = _fresh(preset, agents)
        original = encode(origins[0].setup.validated())
    else:
        for key, value in (given | {"agent": None if agent is None else name}).items():
            if value is not None and str(value) != str(earlier := getattr(start.request, key)):
                raise UsageError(f"{key} must stay {earlier}, as in the run to go on from; got {value}")
        name, fixed = start.request.agent, {key: getattr(start.request, key) for key in given}
        origins, original = _inherited(start, preset, task, agents)

    points = _expand(preset, origins, {} if settings is None else settings, continued=start is not None)
    seed_count = Allowed(1, 2**31).convert("seeds", int, fixed["seeds"])
    request = Request(
        task=task if isinstance(task, str) else task.display_name(),
        agent=",".join(dict.fromkeys(point.agent for point in points)),
        seeds=seed_count,
        first_seed=Allowed(0, 2**32 - seed_count).convert("first_seed", int, fixed["first_seed"]),
        episodes=episode_count("episodes", episodes, preset.episodes, 1),
        evaluation_episodes=episode_count(
            "evaluation_episodes", evaluation_episodes, preset.evaluation_episodes, 0
        ),
        evaluate_every=episode_count("evaluate_every", evaluate_every, 0, 0),
        dtype=str(fixed["dtype"]),
        start=start.request.lineage if start else None,
        first_episode=start.request.first_episode + start.request.episodes if start else 0,
        earlier_episodes=start.request.earlier_episodes + start.request.episodes if start else 0,
        settings=[point.label for point in points],
        setups=[encode(point.setup) for point in points],
        given=original,
    )
    if request.evaluate_every and not request.evaluation_episodes:
        raise UsageError("evaluate_every needs evaluation_episodes of at least 1")
    objects = {"task": not isinstance(task, str), "agent": any(isinstance(each, Agent) for each in agents)}
    return Design(request, points, tuple(part for part, is_object in objects.items() if not is_object))


def episode_count(name: str, value: int | str | None, default: int, least: int) -> int:
    """`value`, or else `default`, as a checked number of episodes."""
    return Allowed(least, MAX_EPISODES).convert(name, int, default if value is None else value)


def recorded_design(preset: Preset, request: Request, setups: list[Setup]) -> Design:
    """The design of an earlier run."""
    pairs = zip(setups, request.settings, strict=True)
    return Design(request, [recorded_point(preset, request.agent, *pair) for pair in pairs])


def _agents(agent: Agents) -> list[Any]:
    agents = (
        list(agent)
        if isinstance(agent, list | tuple)
        else agent.split(",")
        if isinstance(agent, str)
        else [agent]
    )
    if not agents:
        raise UsageError("agent needs at least one value")
    return agents


def _names(preset: Preset, agents: list[Any]) -> list[str]:
    """Objects of one class are told apart by number."""
    names = [agent_name(preset, agent) for agent in agents]
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def _fresh(preset: Preset, agents: list[Any]) -> list[Point]:
    blank = Point(
        Setup(task=preset.task, agent=preset.agent()), "", None, {AGENT: "agent"} if agents[1:] else {}
    )
    pairs = zip(agents, _names(preset, agents), strict=True)
    return [blank.with_agent(preset, agent)._replace(agent=name) for agent, name in pairs]


def _inherited(
    start: Design, preset: Preset, task: str | Environment, agents: list[Any]
) -> tuple[list[Point], Any]:
    """The earlier run's points, with any task or agent that is given anew, and what has now been given."""
    original = dict(start.request.given or start.request.setups[0])
    earlier = start.request.given or {}
    points = [point._replace(parent=index) for index, point in enumerate(start.points)]
    if isinstance(task, Environment):
        points = [point.carried_to("task", task.validated(), earlier.get("task")) for point in points]
    elif task != start.request.task:
        points = [point.in_task(preset.task) for point in points]
    if task != start.request.task:
        original["task"] = encode(preset.task.validated())
    for name, agent in zip(_names(preset, agents), agents, strict=True):
        if isinstance(agent, Agent):
            known = earlier.get("agent") if len(agents) == 1 else None
            points = [
                p.carried_to("agent", agent.validated(), known) if p.agent == name else p for p in points
            ]
            original["agent"] = encode(agent.validated())
    return points, original


def _expand(preset: Preset, origins: list[Point], settings: Settings, continued: bool) -> list[Point]:
    variants = [origin.setup for origin in origins]
    variants += [variants[0].replace(agent=agent) for agent in preset.methods(origins[0].agent).values()]
    rows = combinations(settings, variants)
    if (size := len(rows) * len(origins)) > MAX_SETTINGS:
        raise UsageError(f"the grid has {size:,} settings; at most {MAX_SETTINGS:,} are allowed")
    points = [origin.with_values(preset, row) for origin in origins for row in rows]
    return _told_apart(origins, points) if continued and len(origins) > 1 else points


def _told_apart(origins: list[Point], points: list[Point]) -> list[Point]:
    """Sort out the points that override a setting in which the earlier run's points differed.

    If the same values are given again, each point keeps its own. Otherwise each says which it continues.
    """
    varied = {path for o in origins for path in o.names if o.shown(path) != origins[0].shown(path)}

    def values(point: Point) -> tuple[Any, ...]:
        return tuple(point.shown(path) for path in sorted(varied))

    if set(map(values, points)) == set(map(values, origins)):
        return [point for point in points if values(point) == values(origins[point.parent])]
    repeats = collections.Counter(repr(point.label) for point in points)

    def earlier_label(point: Point) -> str:
        origin = origins[point.parent]
        return " ".join(
            [f"{name}={origin.shown(path)}" for path, name in origin.names.items() if path in varied]
            + [origin.continues or ""]
        ).strip()

    return [p._replace(continues=earlier_label(p)) if repeats[repr(p.label)] > 1 else p for p in points]


def _dtype_name(dtype: Any) -> str:
    name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    return Allowed(choices=("float32", "float64")).convert("dtype", str, name)
