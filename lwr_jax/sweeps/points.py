"""The points of a sweep: for each, the setup that runs, and which of its settings the user named."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from lwr_jax.agents.base import Agent
from lwr_jax.config import Allowed
from lwr_jax.envs.base import Environment
from lwr_jax.errors import UsageError
from lwr_jax.sweeps.encoding import encode
from lwr_jax.sweeps.preset import Preset
from lwr_jax.sweeps.settings import Path, Setup, candidates, changed, parts_of, place_at, replaced

# These two choose among a preset's agents, and are not fields of one.
AGENT, METHOD = ("agent",), ("agent", "method")
CONTINUES = "continues"


class Point(NamedTuple):
    """One setting of a sweep."""

    setup: Setup
    agent: str  # its name
    method: str | None  # which of its variants, if it has any
    names: dict[Path, str]  # the settings that the user named, each under the one name typed last
    parent: int = 0  # the setting of the earlier run that it goes on from
    continues: str | None = None  # that setting's label, where nothing else would tell

    @property
    def label(self) -> dict[str, Any]:
        """The named settings, with their values read from the setup that runs."""
        values = {name: self.shown(path) for path, name in self.names.items()}
        return values | ({CONTINUES: self.continues} if self.continues else {})

    def shown(self, path: Path) -> Any:
        """The value at `path`, as it would be typed, or None if there is no such setting."""
        if path == AGENT or (path == METHOD and self.method):
            return self.agent if path == AGENT else self.method
        place = place_at(self.setup, path)
        return place and place.shown

    def with_agent(self, preset: Preset, agent: str | Agent | None) -> "Point":
        """The point with that agent's default settings. An object is named after its class."""
        name = agent_name(preset, agent)
        method = None if isinstance(agent, Agent) else next(iter(preset.methods(name)), None)
        learner = agent if isinstance(agent, Agent) else preset.agent(name)
        return self._with(learner)._replace(agent=name, method=method)

    def with_values(self, preset: Preset, values: Mapping[str, Any]) -> "Point":
        """The point with the named settings changed. Names are resolved to full paths here, and only here."""
        point = self
        paths: dict[str, Path] = {name: AGENT for name in values if parts_of(name) == AGENT}
        for name in paths:
            if values[name] != point.agent:
                point = point.with_agent(preset, values[name])
        for name in values:
            if point.method and parts_of(name) in (METHOD, METHOD[1:]):
                methods, paths[name] = preset.methods(point.agent), METHOD
                method = Allowed(choices=list(methods)).convert("method", str, values[name])
                point = (
                    point if method == point.method else point._with(methods[method])._replace(method=method)
                )
        others = {name: point.field_name(name) for name in values if name not in paths}
        setup, found = changed(point.setup, {field: values[name] for name, field in others.items()})
        paths |= {name: found[field] for name, field in others.items()}
        point = point._replace(setup=setup)
        names = {path: name for path, name in point.names.items() if point.shown(path) is not None}
        return point._replace(names=names | {paths[name]: name for name in values})

    def field_name(self, name: str) -> str:
        """`name` less a leading `method.`, which only says that the setting is the chosen variant's."""
        parts = parts_of(name)
        if not self.method or "method" not in parts[:-1]:
            return name
        return ".".join(["agent", *parts[parts.index("method") + 1 :]])

    def in_task(self, task: Environment) -> "Point":
        """The point in another task, with that task's own settings."""
        names = {path: name for path, name in self.names.items() if path[0] != "task"}
        return self._replace(setup=self.setup.replace(task=task), names=names)

    def carried_to(self, part: str, new: Any, given: Mapping[str, Any] | None) -> "Point":
        """The point with another object as its `part`, "task" or "agent".

        The named settings carry over to an object of the same class, except those in which it differs from
        the encoded object that the earlier run was `given`.
        """
        if part == "task" and new.class_tag != self.setup.task.class_tag:
            return self.in_task(new)
        setup = self.setup.replace(**{part: new})
        for path in sorted(self.names):
            old, fresh = place_at(self.setup, path), place_at(setup, path)
            if path[0] == part and path[1:] and old and fresh:
                before = functools.reduce(lambda data, key: data.get(key, {}), path[1:], given or {})
                if before in ({}, encode(fresh.value)):
                    setup = replaced(setup, path, old.value)
        return self._replace(setup=setup)

    def _with(self, learner: Agent) -> "Point":
        names = {path: name for path, name in self.names.items() if path[0] != "agent" or path == AGENT}
        return self._replace(setup=self.setup.replace(agent=learner), names=names)


def agent_name(preset: Preset, agent: str | Agent | None) -> str:
    """What a run calls `agent`."""
    if not isinstance(agent, str | Agent | None):
        raise UsageError(f"agent must be a name or an instance of lwr_jax.agents.Agent; got {agent!r}")
    return type(agent).__name__ if isinstance(agent, Agent) else (agent or next(iter(preset.agents))).strip()


def recorded_point(preset: Preset, agent: str, setup: Setup, label: Mapping[str, Any]) -> Point:
    """The point of an earlier run, from its setup and its recorded label."""
    agent = label.get("agent", agent)
    point = Point(setup, agent, next(iter(preset.methods(agent)), None), {})
    names: dict[Path, str] = {}
    for name, value in label.items():
        if parts_of(name) == AGENT:
            names[AGENT] = name
        elif point.method and parts_of(name) in (METHOD, METHOD[1:]):
            point, names[METHOD] = point._replace(method=value), name
        elif found := candidates(setup, point.field_name(name)):
            names[found[0].path] = name
    return point._replace(names=names, continues=label.get(CONTINUES))
