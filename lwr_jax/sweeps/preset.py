"""A named task with its defaults."""

from typing import NamedTuple

from lwr_jax.agents.base import Agent
from lwr_jax.envs.base import Environment


class Preset(NamedTuple):
    task: Environment
    agents: dict[str, Agent]  # the first is the default
    episodes: int
    evaluation_episodes: int
