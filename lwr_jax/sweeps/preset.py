"""A task with the agents that can be named for it, and its default lengths."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment
from lwr_jax.errors import unknown
from lwr_jax.sweeps.importing import imported

# The variants of one named agent, which the setting `method` chooses among. The first is the default.
Methods = Mapping[str, Agent]


class Preset(NamedTuple):
    """What a task's name stands for."""

    task: Environment
    agents: Mapping[str, Agent | Methods]  # the first is the default
    episodes: int
    evaluation_episodes: int

    def agent(self, name: str | None = None) -> Agent:
        """The agent of that name, or `module:Class`, with its default method."""
        if name and ":" in name:
            return imported(name, Agent)
        if name is not None and name not in self.agents:
            raise unknown("agent", name, self.agents)
        found = self.agents[name or next(iter(self.agents))]
        return found if isinstance(found, Agent) else next(iter(found.values()))

    def methods(self, name: str) -> Methods:
        """The variants of the agent of that name, if it has any."""
        found = self.agents.get(name, {})
        return {} if isinstance(found, Agent) else found


FindPreset = Callable[[str | Environment], Preset]
